from dataclasses import asdict
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir

from csopt._base import ComponentSpec, CostsSpec, CsoptError
from csopt._cli.compose import Composer
from csopt._cli.overrides import Override
from csopt._cli.sources import BUNDLED

LOANS = """\
# Prêts
path: prêts.csv
target: 01
positive: no
costs:
  matrix:
    yes: {no: 1}
    no: {yes: 5.5}
"""


def write(path, text, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode(encoding))


@pytest.mark.parametrize(
    "option", sorted(f"{p.parent.name}={p.stem}" for p in BUNDLED.glob("*/*.yaml"))
)
def test_every_bundled_config_fits_the_schema(spec_of, option):
    group, name = option.split("=")
    spec = spec_of("dataset=german", option, *["dataset.path=a.csv"] * (name == "default"))
    if group in ("backend", "loss", "strategy", "task", "dataset") and name != "default":
        assert getattr(spec, group).name == name
    assert name == "default" or Path(spec.dataset.path).is_file()


@pytest.mark.parametrize(
    "text",
    [
        "données (1).csv",
        r"C:\my data\new.csv",
        "a=b#1.csv",
        "l'an, 2.csv",
        "a,b.csv",
        "[1].csv",
        "01",
    ],
)
def test_paths_need_no_quotes(spec_of, text):
    assert spec_of(f"dataset.path={text}").dataset.path == text


@pytest.mark.parametrize(
    "text",
    [">50K", "01", "true", "1e3", "1.0", "None", "NA", "???", "[0, 10)", "Yes, often", "été"],
)
def test_labels_keep_their_spelling(spec_of, text):
    assert spec_of("dataset=german", f"dataset.positive={text}").dataset.positive == text


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("dataset.positive='>50K'", ">50K"),
        ("dataset.positive=[>50K,01,3]", [">50K", "01", 3]),
        ("dataset.positive=3,4", [3, 4]),
        ("dataset.positive=null", None),
        ("dataset.positive='null'", "null"),
        ("+dataset.target=0", 0),
        ("dataset.separator=,", ","),
        ("search.n_trials=1e2", 100),
        ("search.prune=False", False),
        ("costs.fn=loan amount", "loan amount"),
        ("costs.matrix=[[0, 1], [5.5, -1]]", [[0, 1], [5.5, -1]]),
        ("costs.matrix={>50K:{<=50K:3}}", {">50K": {"<=50K": 3}}),
        ("tracking.experiment=${dataset.name}-${dataset.positive}", "german-2"),
        ("tracking.experiment=2024", "2024"),
    ],
)
def test_values_take_their_keys_type(spec_of, argument, expected):
    section, key = argument.lstrip("+").partition("=")[0].split(".")
    value = asdict(spec_of("dataset=german", argument))[section][key]
    assert (value, type(value)) == (expected, type(expected))


def test_params_need_no_plus_sign(spec_of):
    spec = spec_of(
        "loss.R={low:2,high:64,log:true}",
        "backend.schedule=[cosine,inverse]",
        "backend.xgboost.max_depth=4",
        "strategy.max_fits=7",
        "strategy=grid",
        "dataset=german",
    )
    assert spec.loss.params == {"R": {"low": 2, "high": 64, "log": True}}
    assert spec.backend.params == {"schedule": ["cosine", "inverse"], "xgboost": {"max_depth": 4}}
    assert spec.strategy == ComponentSpec("grid", {"max_fits": 7})


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("dataset=german costs.fn=20", CostsSpec(fn=20, fp=1)),
        ("dataset=german costs.matrix=[[0,1],[2,0]]", CostsSpec(matrix=[[0, 1], [2, 0]])),
        ("dataset=german costs.path=prices.csv", CostsSpec(path="prices.csv")),
        ("dataset=german ~costs", CostsSpec()),
        ("dataset=contraceptive costs.fn=3 costs.fp=1", CostsSpec(fn=3, fp=1)),
        ("dataset=contraceptive costs.matrix={1:{2:1}}", CostsSpec(matrix={"1": {"2": 1}})),
    ],
)
def test_given_costs_replace_an_examples(spec_of, arguments, expected):
    assert spec_of(*arguments.split()).costs == expected


def test_one_cell_of_an_examples_matrix_can_change(spec_of):
    matrix = spec_of("dataset=contraceptive", "costs.matrix.2.1=9").costs.matrix
    assert [list(row.values()) for row in matrix.values()] == [[0, 1, 2], [9, 0, 1], [3, 2, 0]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_own_configs_keep_their_labels_however_saved(spec_of, encoding, newline):
    write("mes réglages/dataset/prêts.yaml", LOANS.replace("\n", newline), encoding)
    spec = spec_of("dataset=prêts", folders=["mes réglages"])
    assert (spec.dataset.path, spec.dataset.target) == ("prêts.csv", "01")
    assert spec.dataset.positive == "no"
    assert spec.costs.matrix == {"yes": {"no": 1}, "no": {"yes": 5.5}}


@pytest.mark.parametrize("header", ["", "# @package _global_\n"])
def test_a_config_may_set_other_sections(spec_of, header):
    write("conf/dataset/mine.yaml", header + "dataset: {path: a.csv}\ncosts: {fn: 2, fp: 1}\n")
    spec = spec_of("dataset=mine", "costs.fn=3")
    assert (spec.dataset.path, spec.costs) == ("a.csv", CostsSpec(fn=3, fp=1))


def test_own_groups_compose_as_in_hydra(spec_of):
    write("mine/backend/xgboost.yaml", "max_depth: 2\n")
    write(
        "mine/experiment/cheap.yaml",
        "# @package _global_\ndefaults:\n  - override /dataset: german\n"
        "  - override /backend: xgboost\ncosts: {path: prices.csv}\n",
    )
    spec = spec_of("+experiment=cheap", folders=["mine"])
    assert spec.backend == ComponentSpec("xgboost", {"max_depth": 2})
    assert (spec.dataset.name, spec.costs) == ("german", CostsSpec(path="prices.csv"))


def test_a_saved_config_repeats_its_run(spec_of):
    arguments = [
        "dataset=contraceptive",
        "dataset.positive=01",
        "backend=xgboost",
        "loss.R=[2,8.5]",
    ]
    plan = Composer().plan([Override.parse(word) for word in arguments])
    write("config.yaml", plan.config_text)
    assert spec_of(file="config.yaml") == plan.spec
    changed = spec_of("backend=linear", "seed=3", file="config.yaml")
    assert (changed.backend.name, changed.seed, changed.costs) == ("linear", 3, plan.spec.costs)


def test_a_file_may_choose_groups_and_indent_as_editors_do(spec_of):
    write("mine.yaml", "defaults:\n\t- dataset: german\nbackend: svm\ncosts:\n\xa0\xa0fn:\xa09\n")
    spec = spec_of(file="mine")
    assert (spec.backend.name, spec.costs) == ("svm", CostsSpec(fn=9, fp=1))


def test_passwords_stay_in_the_spec_alone():
    url = "postgresql://ann:s3,cr=t@127.0.0.1/db"
    plan = Composer().plan([Override("dataset", "german"), Override("search.storage", url)])
    assert plan.spec.search.storage == url
    for text in (plan.command, plan.config_text):
        assert "ann:***@127.0.0.1" in text
        assert "s3" not in text


def test_composing_leaves_a_host_applications_hydra_alone(spec_of, tmp_path):
    write("app/config.yaml", "answer: 42\n")
    with initialize_config_dir(str(tmp_path / "app"), version_base="1.3"):
        assert spec_of("dataset=german").costs.fn == 5
        assert compose("config").answer == 42


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path: a.csv\ntraget: y\n", "Did you mean dataset.target?"),
        ("path: a.csv\npath: b.csv\n", "line 2, is not valid YAML: 'path' is repeated"),
        ("path: a.csv\npositive: >50K\n", "line 2"),
        ("path: ???\n", "add dataset.path=VALUE"),
        ("- a.csv\n", "key: value"),
        ("path: a.csv\ncosts: [[0,1],[5,0]]\n", "costs must hold keys"),
    ],
)
def test_faults_in_a_config_file_are_named(spec_of, text, message):
    write("conf/dataset/mine.yaml", text)
    with pytest.raises(CsoptError) as raised:
        spec_of("dataset=mine")
    assert message in str(raised.value)
