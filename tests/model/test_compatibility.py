"""Models saved in every released format still load and answer as they did."""

from pathlib import Path

import pandas as pd
import pytest

from csopt._model.store import FORMAT_VERSION
from csopt._registry import installed
from csopt._run.evaluate import evaluate
from csopt._run.predict import predict

FIXTURES = Path(__file__).parent / "fixtures"


def test_each_built_in_backend_has_a_model_in_the_present_format():
    points = installed("backend").items()
    built_in = {name for name, point in points if point.value.startswith("csopt.")}
    assert {file.stem for file in FIXTURES.glob(f"format{FORMAT_VERSION}/*.csopt")} == built_in


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("*/*.csopt")), ids=lambda file: f"{file.parent.name}-{file.stem}"
)
def test_a_saved_model_answers_as_it_did(file, tmp_path):
    predict(file, file.with_name("rows.csv"), tmp_path / "now.csv")
    now, then = pd.read_csv(tmp_path / "now.csv"), pd.read_csv(file.with_suffix(".csv"))
    pd.testing.assert_frame_equal(now, then, atol=1e-5)
    assert len(evaluate(file, file.with_name("rows.csv"))["baselines"]) == 5
