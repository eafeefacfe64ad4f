from importlib.resources import files
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir

BUNDLED = files("csopt.conf")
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


def costs(**given):
    return dict.fromkeys(("fn", "fp", "tp", "tn", "matrix", "path")) | given


def write(path, text, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode(encoding))


@pytest.mark.parametrize(
    "option", sorted(f"{p.parent.name}={p.stem}" for p in BUNDLED.glob("*/*.yaml"))
)
@pytest.mark.slow
def test_every_bundled_config_fits_the_schema(config_of, option):
    group, name = option.split("=")
    config = config_of(
        "-m", "dataset=german", option, *["dataset.path=a.csv"] * (name == "default")
    )
    if group in ("backend", "loss", "strategy", "task", "dataset") and name != "default":
        assert config[group]["name"] == name
    assert name == "default" or Path(config["dataset"]["path"]).is_file()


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
def test_paths_need_no_quotes(config_of, text):
    assert config_of(f"dataset.path={text}")["dataset"]["path"] == text


@pytest.mark.parametrize(
    "text",
    [">50K", "01", "true", "1e3", "1.0", "None", "NA", "???", "[0, 10)", "Yes, often", "été"],
)
def test_labels_keep_their_spelling(config_of, text):
    assert config_of("dataset=german", f"dataset.positive={text}")["dataset"]["positive"] == text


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
def test_values_take_their_keys_type(config_of, argument, expected):
    section, key = argument.lstrip("+").partition("=")[0].split(".")
    value = config_of("dataset=german", argument)[section][key]
    assert (value, type(value)) == (expected, type(expected))


def test_params_need_no_plus_sign(config_of):
    config = config_of(
        "loss.R={low:2,high:64,log:true}",
        "backend.schedule=[cosine,inverse]",
        "backend.xgboost.max_depth=4",
        "strategy.max_fits=7",
        "strategy=grid",
        "dataset=german",
    )
    assert config["loss"] == {"name": "auto", "R": {"low": 2, "high": 64, "log": True}}
    assert config["backend"] == {
        "name": "auto",
        "schedule": ["cosine", "inverse"],
        "xgboost": {"max_depth": 4},
    }
    assert config["strategy"] == {"name": "grid", "max_fits": 7}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("dataset=german costs.fn=20", costs(fn=20, fp=1)),
        ("dataset=german costs.matrix=[[0,1],[2,0]]", costs(matrix=[[0, 1], [2, 0]])),
        ("dataset=german costs.path=prices.csv", costs(path="prices.csv")),
        ("dataset=german ~costs", costs()),
        ("dataset=contraceptive costs.fn=3 costs.fp=1", costs(fn=3, fp=1)),
        ("dataset=contraceptive costs.matrix={1:{2:1}}", costs(matrix={"1": {"2": 1}})),
    ],
)
def test_given_costs_replace_an_examples(config_of, arguments, expected):
    assert config_of(*arguments.split())["costs"] == expected


def test_one_cell_of_an_examples_matrix_can_change(config_of):
    matrix = config_of("dataset=contraceptive", "costs.matrix.2.1=9")["costs"]["matrix"]
    assert [list(row.values()) for row in matrix.values()] == [[0, 1, 2], [9, 0, 1], [3, 2, 0]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_own_configs_keep_their_labels_however_saved(config_of, encoding, newline):
    write("mes réglages/dataset/prêts.yaml", LOANS.replace("\n", newline), encoding)
    config = config_of("dataset=prêts", "--config-dir", "mes réglages")
    assert (config["dataset"]["path"], config["dataset"]["target"]) == ("prêts.csv", "01")
    assert config["dataset"]["positive"] == "no"
    assert config["costs"]["matrix"] == {"yes": {"no": 1}, "no": {"yes": 5.5}}


@pytest.mark.parametrize("header", ["", "# @package _global_\n"])
def test_a_config_may_set_other_sections(config_of, header):
    write("conf/dataset/mine.yaml", header + "dataset: {path: a.csv}\ncosts: {fn: 2, fp: 1}\n")
    config = config_of("dataset=mine", "costs.fn=3")
    assert (config["dataset"]["path"], config["costs"]) == ("a.csv", costs(fn=3, fp=1))


def test_own_groups_compose_as_in_hydra(config_of):
    write("mine/backend/xgboost.yaml", "max_depth: 2\n")
    write(
        "mine/experiment/cheap.yaml",
        "# @package _global_\ndefaults:\n  - override /dataset: german\n"
        "  - override /backend: xgboost\ncosts: {path: prices.csv}\n",
    )
    config = config_of("+experiment=cheap", "--config-dir", "mine")
    assert config["backend"] == {"name": "xgboost", "max_depth": 2}
    assert (config["dataset"]["name"], config["costs"]) == ("german", costs(path="prices.csv"))


def test_a_saved_config_repeats_its_run(cli, config_of):
    arguments = [
        "dataset=contraceptive",
        "dataset.positive=01",
        "backend=xgboost",
        "loss.R=[2,8.5]",
    ]
    write("config.yaml", cli("run", "--cfg", *arguments).out)
    first = config_of(*arguments)
    assert config_of("--config", "config.yaml") == first
    changed = config_of("backend=linear", "seed=3", "--config", "config.yaml")
    assert changed == first | {"backend": {"name": "linear"}, "seed": 3}


def test_a_file_may_choose_groups_and_indent_as_editors_do(config_of):
    write("mine.yaml", "defaults:\n\t- dataset: german\nbackend: svm\ncosts:\n\xa0\xa0fn:\xa09\n")
    config = config_of("--config", "mine")
    assert (config["backend"]["name"], config["costs"]) == ("svm", costs(fn=9, fp=1))


def test_composing_leaves_a_host_applications_hydra_alone(config_of, tmp_path):
    write("app/config.yaml", "answer: 42\n")
    with initialize_config_dir(str(tmp_path / "app"), version_base="1.3"):
        assert config_of("dataset=german")["costs"]["fn"] == 5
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
def test_faults_in_a_config_file_are_named(cli, text, message):
    write("conf/dataset/mine.yaml", text)
    ending = cli("run", "--cfg", "dataset=mine")
    assert ending.code == 2
    assert message in ending.err
