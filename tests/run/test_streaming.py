"""A file that is decided in many pieces, which here are made small."""

import pandas as pd
import pytest
from oracles import loans

import csopt
from csopt._base.spec import CostsSpec, DecideSpec
from csopt._data.table.later import read_chunks
from csopt._runs.prediction import predict

REVIEW = {"bad": {"good": 5, "review": 0.3}, "good": {"bad": 1, "review": 0.3}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    classifier = csopt.CostSensitiveClassifier(
        [[0, 5], [1, 0]], backend="linear", loss="cross_entropy", cv=3
    )
    return classifier.fit(*loans(600)).model_.save(tmp_path_factory.mktemp("decisions"))


@pytest.fixture
def new(tmp_path):
    X, _ = loans(300, seed=1)
    X.to_csv(tmp_path / "new.csv", index=False)
    return X, tmp_path / "new.csv"


@pytest.fixture
def small_chunks(monkeypatch):
    def in_pieces(*arguments, **options):
        for chunk in read_chunks(*arguments, **options):
            yield from (chunk[start : start + 70] for start in range(0, len(chunk), 70))

    monkeypatch.setattr("csopt._runs.prediction.read_chunks", in_pieces)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    ("costs", "settings"),
    [
        ({}, {}),
        ({"fn": "amount"}, {"capacity": 20}),
        ({"matrix": REVIEW}, {"capacity": 5, "per": "day"}),
        ({"fn": 2}, {"priors": 0.1, "min_recall": 0.9}),
        ({}, {"priors": "estimate", "capacity": 50, "min_precision": 0.7}),
    ],
)
@pytest.mark.filterwarnings("ignore:The estimated class balance")
def test_a_streamed_file_gets_the_decisions_of_the_whole_table(run, new, costs, settings):
    X, path = new
    output = path.with_name("decisions.csv")
    told = predict(run, path, output, costs=CostsSpec(**costs), decide=DecideSpec(**settings))
    expected = csopt.load(run).decide(X, costs.get("matrix", costs or None), **settings)
    pd.testing.assert_frame_equal(pd.read_csv(output), expected, check_dtype=False, atol=1e-6)
    assert set(expected.attrs["notes"]) <= set(told)


@pytest.mark.usefixtures("small_chunks")
def test_a_fault_late_in_the_file_leaves_the_earlier_output(run, new):
    X, path = new
    X.assign(amount=X["amount"].where(X.index < 299)).to_csv(path, index=False)
    output = path.with_name("decisions.csv")
    output.write_text("earlier")
    with pytest.raises(csopt.CsoptError, match="'amount' needs a number in every row"):
        predict(run, path, output, costs=CostsSpec(fn="amount"))
    assert output.read_text() == "earlier"


def test_the_input_is_not_overwritten(run, new):
    with pytest.raises(csopt.CsoptError, match="overwrite their input"):
        predict(run, new[1], new[1])
