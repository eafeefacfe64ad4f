"""Settings mean what the manual says, also when a run's config.yaml is used again."""

import json

import pytest

import csopt

QUICK = ["dataset=german", "backend=linear", "loss=cross_entropy", "search.n_trials=1"]
QUICK += ["search.folds=1", "tracking=off"]


def test_one_fold_is_a_hold_out(tmp_path):
    assert "hold-out" in csopt.run([*QUICK, f"output={tmp_path}"])["search"]["validation"]


@pytest.mark.parametrize(
    ("typed", "name"), [(r"\${oc.env:HOME}", "${oc.env:HOME}"), (r"a\\\${b}", r"a\${b}")]
)
@pytest.mark.slow
def test_escaped_text_stays_text(cli, tmp_path, typed, name):
    first = csopt.run([*QUICK, f"dataset.name={typed}", f"output={tmp_path / 'a'}"])
    assert cli("run", "--config", f"{tmp_path}/a/config.yaml", f"output={tmp_path / 'b'}").code == 0
    again = json.loads((tmp_path / "b" / "result.json").read_text())
    assert first["data"]["name"] == again["data"]["name"] == name
