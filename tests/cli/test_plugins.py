import sys
from pathlib import Path

import pytest

BACKENDS = {"toy": "toy_plugin:Toy", "bare": "toy_plugin:Toy", "broken": "broken_plugin:Toy"}
FILES = {
    "toy_plugin/__init__.py": (
        "from importlib.metadata import entry_points\n\n"
        "class Toy(entry_points(group='csopt.backends')['linear'].load()):\n"
        "    'A toy [learner].'\n"
    ),
    "toy_plugin/conf/backend/toy.yaml": "name: toy\ndepth: 2\n",
    "toy_plugin/conf/backend/toy_deep.yaml": "name: toy\ndepth: {low: 8, high: 9}\n",
    "broken_plugin/__init__.py": "raise SystemExit('no licence')\n",
    "broken_plugin/conf/backend/broken.yaml": "name: [\n",
}


@pytest.fixture(autouse=True)
def toys(install):
    install(BACKENDS, FILES)


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("bare", {"name": "bare"}),
        ("toy", {"name": "toy", "depth": 2}),
        ("toy_deep", {"name": "toy", "depth": {"low": 8, "high": 9}}),
    ],
)
def test_a_plugin_is_an_option_with_or_without_a_config(config_of, option, expected):
    assert config_of("dataset=german", f"backend={option}")["backend"] == expected
    assert "toy_plugin" not in sys.modules


def test_the_listing_names_the_broken_plugin_among_the_rest(cli):
    ending = cli("plugins")
    assert ending.code == 0
    for text in ("A toy [learner].", "bregman", "'broken' from the package toys", "no licence"):
        assert text in ending.out


def test_a_plugin_sweeps_with_the_rest_and_a_broken_one_fails_alone(cli):
    quick = ["search.n_trials=1", "search.folds=2", "search.repeats=1", "tracking=off"]
    ending = cli("run", "-m", "dataset=german", "backend.name=broken,bare", *quick, "output=out")
    assert ending.code == 2
    assert "no licence" in ending.err
    assert [path.parent.name for path in Path("out").glob("*/result.json")] == ["backend.name-bare"]
