import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import csopt
from csopt._evidence.results.advice import advice

pytestmark = pytest.mark.slow

MARKUP = "<b id=x>$a_$ & 日本"
QUICK = ["search.folds=2", "search.repeats=1", "search.n_trials=2", "tracking=off"]
BINARY = ["dataset.target=label", f"dataset.positive={MARKUP}", "dataset.drop=[kind,price]"]
RUNS = {
    "binary": [*BINARY, "costs.fn=5", "costs.fp=1", "backend=xgboost", "loss=bregman"],
    "per_row": [*BINARY, "costs.fn=price", "costs.fp=1", "dataset.test_size=0"],
    "multiclass": [
        "dataset.target=kind",
        "dataset.drop=[label,price]",
        "costs.matrix=[[0,1,2,0.4],[6,0,1,0.4],[3,2,-1,0.4]]",
    ],
    "fmeasure": [*BINARY, "task=fmeasure", "task.beta=2", "strategy=cone", "strategy.max_fits=3"],
}


def read_result(folder):
    return json.loads((folder / "result.json").read_bytes())


@pytest.fixture(scope="module")
def runs(tmp_path_factory, csopt_command):
    folder = tmp_path_factory.mktemp("reports")
    rng = np.random.default_rng(0)
    signal = rng.normal(size=400)
    noisy = signal + rng.normal(size=400) / 2
    rows = {
        "<i id=x>" + "signal" * 12: signal,
        "price": rng.uniform(1, 20, 400),
        "label": np.where(noisy > 0.7, MARKUP, "_plain"),
        "kind": np.array([MARKUP, "b", "c"])[np.digitize(noisy, [-0.5, 0.5])],
    }
    pd.DataFrame(rows).to_csv(folder / "rows.csv", index=False)
    for name, settings in RUNS.items():
        places = [f"dataset.path={folder / 'rows.csv'}", f"output={folder / name}"]
        csopt.run(["backend=linear", *QUICK, *settings, *places])
    assert (
        csopt_command(["report", *(str(folder / n) for n in RUNS), "-o", f"{folder}/report.html"])
        == 0
    )
    return folder


@pytest.mark.parametrize(
    ("name", "charts"),
    [
        ("binary", "savings cost_by_threshold wrong_costs cost_by_R cost_by_learning_rate"),
        ("per_row", "cost_by_threshold wrong_costs"),
        ("multiclass", "savings cost_by_threshold wrong_costs"),
        ("fmeasure", "savings f_by_threshold precision_recall cones bound_by_step"),
    ],
)
def test_each_kind_of_run_gets_its_charts(runs, name, charts):
    page = (runs / name / "report.html").read_text(encoding="utf-8")
    for chart in [*charts.split(), "calibration", "search_progress"]:
        assert re.search(rf'id="{chart}">\s*<h3>.*</h3>\s*<img src="data:', page)
        assert (
            ElementTree.parse(runs / name / "charts" / f"{chart}.svg").getroot().tag[-3:] == "svg"
        )


def test_a_label_is_text_in_a_chart(runs):
    chart = ElementTree.parse(runs / "binary" / "charts" / "cost_by_threshold.svg")
    assert any(MARKUP[:12] in text for text in chart.getroot().itertext())


def test_runs_are_ranked_by_validation_and_only_against_their_like(cli, runs, tmp_path):
    lucky, copy = read_result(runs / "binary"), shutil.copytree(runs / "binary", tmp_path / "lucky")
    lucky["best"]["cv_cost"] += 1
    lucky["test"]["mean_cost"] = 0
    (copy / "result.json").write_text(json.dumps(lucky))
    cli("report", copy, *(runs / name for name in RUNS), "-o", tmp_path / "page.html")
    tables = (tmp_path / "page.html").read_text(encoding="utf-8").split("<table")[1:]
    assert [re.findall(r"(\w+)/report.html", table) for table in tables] == [
        ["binary", "lucky"],
        ["per_row"],
        ["multiclass"],
        ["fmeasure"],
    ]


def test_a_cost_that_cancels_to_nothing_is_not_shown_as_rounding_noise(cli, runs, tmp_path):
    result, copy = read_result(runs / "binary"), shutil.copytree(runs / "binary", tmp_path / "run")
    result["test"] |= {"mean_cost": -2e-17, "interval": [-0.1, 0.1]}
    result["baselines"] = {"constant": result["baselines"]["constant"] | {"mean_cost": 0.4}}
    (copy / "result.json").write_text(json.dumps(result))
    assert cli("report", copy).code == 0
    cells = re.findall(r"<td[^>]*>([^<]*)</td>", (copy / "report.html").read_text(encoding="utf-8"))
    assert {"0.0000", "0.4000"} <= set(cells)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("result.json", "{", "damaged"),
        ("result.json", "[]", "not a result"),
        ("result.json", json.dumps({"format_version": 99}), "Upgrade"),
        ("trials.json", "", "damaged"),
        ("evidence.npz", "PK", "damaged"),
    ],
)
def test_a_damaged_folder_is_named_and_keeps_its_page(cli, runs, tmp_path, name, content, message):
    copy = shutil.copytree(runs / "binary", tmp_path / "run")
    (copy / name).write_text(content)
    ending = cli("report", copy)
    assert ending.code == 2
    assert message in ending.err
    assert (copy / "report.html").read_bytes() == (runs / "binary" / "report.html").read_bytes()


def test_pages_stand_alone_and_fit_wide_and_narrow_windows(runs):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
        page.set_default_timeout(120_000)
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        for name in RUNS:
            page.goto((runs / "report.html").as_uri())
            check_layout(page)
            page.get_by_role("link", name=name).click()
            page.wait_for_url(f"**/{name}/report.html")
            check_layout(page)
            result = read_result(runs / name)
            assert page.locator("#verdict li").all_inner_texts() == result["verdict"]
            assert page.inner_text("#advice") == str(advice(result))
            assert page.inner_text("#repeat pre") == result["command"]
            assert MARKUP in page.inner_text("#confusion")
            assert "<i id=x>signal" in page.inner_text("#search")
        assert result["bound"]["note"] in page.inner_text("#bound")
    assert all(url.startswith("data:") or url.endswith("/report.html") for url in fetched)


def check_layout(page):
    assert page.locator("#x").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
