"""The real MLflow UI after a sweep, used as a person would use it."""

import shutil
import socket

import pytest
from mlflow_server import free_port, listening

import csopt
from csopt._cli.main import main

pytestmark = pytest.mark.slow

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
CLOSE_ASSISTANT = "localStorage.setItem('mlflow.assistant.fab.autoOpenedOnFirstLoad_v1', 'true')"
PLOTTED = """chart => chart.data.flatMap(trace => trace.x.map((x, i) => [x, trace.y[i]]))"""


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not CHROMIUM:
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--no-sandbox", *OFFLINE])
        context = browser.new_context(viewport={"width": 1800, "height": 1000})
        context.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda to: to.abort())
        context.add_init_script(CLOSE_ASSISTANT)
        context.set_default_timeout(240_000)
        yield context.new_page()
        browser.close()


def chart(page, title):
    card = page.get_by_test_id("experiment-view-compare-runs-card").filter(has_text=title).first
    plot = card.locator(".js-plotly-plot").element_handle()
    page.wait_for_function("plot => plot.data?.some(trace => trace.x?.length)", arg=plot)
    return plot


def test_each_question_takes_a_click_or_two(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shared = ["tracking.experiment=browsed", "search.prune=false"]
    sweep = ["dataset=german", "backend=linear,xgboost", "loss=bregman", "search.n_trials=2"]
    assert main(["run", "-m", *sweep, "search.folds=2", "search.repeats=1", *shared]) == 0
    cone = ["dataset=german", "task=fmeasure", "backend=svm", "strategy=cone", "search.n_trials=1"]
    result = csopt.run([*cone, "strategy.max_fits=4", *shared])
    port, log = free_port(), tmp_path / "ui.log"
    link = result["mlflow"]["url"].replace(":5000", f":{port}")

    with listening(["-u", "-m", "csopt", "ui", "--port", str(port)], port, log) as server:
        page.goto(link)
        page.get_by_role("columnheader", name="test_mean_cost").first.wait_for()
        page.get_by_text("3 matching runs").wait_for()
        assert link in log.read_text()

        # Follow a bound.
        page.get_by_role("button", name="Searches", exact=True).click()
        page.get_by_text("german: searches").click()
        page.locator("label:has(input[value=CHART])").click()
        bounds = chart(page, "best_f_measure").evaluate(PLOTTED)
        assert [3, pytest.approx(result["bound"]["steps"][3]["cone_bound"])] in bounds

        # Compare backends, and plot cost against R.
        page.get_by_role("button", name="german: searches").click()
        page.get_by_text("german: trials by cost").click()
        page.get_by_text("4 matching runs").wait_for()
        page.locator("label:has(input[value=CHART])").click()
        by_backend = chart(page, "backend vs. cv_cost").evaluate(PLOTTED)
        assert sorted(backend for backend, _ in by_backend) == ["linear"] * 2 + ["xgboost"] * 2
        assert all(float(r) > 1 for r, _ in chart(page, "R vs. cv_cost").evaluate(PLOTTED))

        # The best trial heads the list.
        backend, _ = min(by_backend, key=lambda point: point[1])
        assert backend in page.locator(".ag-row[row-index='0'] a").first.inner_text()

        # Open a chart.
        page.goto(f"{link.partition('?')[0]}/{result['mlflow']['run_id']}")
        page.get_by_role("link", name="Best trial").wait_for()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("cones.svg").first.click()
        page.wait_for_function(
            "[...document.images].some(one => one.src.startsWith('blob:') && one.naturalWidth)"
        )

        server.terminate()
        assert server.wait() == 0


def test_a_server_needs_only_its_link(capsys):
    assert main(["ui", "--uri", "https://me:hunter2@127.0.0.1:1/mlflow/"]) == 0
    link = "https://127.0.0.1:1/mlflow/#/experiments?workflowType=machine_learning"
    assert capsys.readouterr().out.split() == [link]


def test_a_missing_store_or_a_taken_port_is_explained(tmp_path, capsys):
    store = tmp_path / "mlflow.db"
    assert main(["ui", "--uri", str(store)]) == 2
    assert "no runs in" in capsys.readouterr().err
    store.touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["ui", "--uri", str(store), "--port", str(taken.getsockname()[1])]) == 2
    assert "choose another port with --port" in " ".join(capsys.readouterr().err.split())
