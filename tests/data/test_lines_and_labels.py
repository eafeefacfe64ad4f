"""Every data row counts once and nothing else does; a gap in the label is no class."""

import zipfile

import numpy as np
import pandas as pd
import pytest

import csopt
from csopt._cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")

TINY = ["backend=linear", "search.n_trials=1", "search.folds=1", "tracking=off"]
ROWS = pd.DataFrame({"BZh9": np.resize(["north", "south"], 60), "days": range(60), "fee": 5.5})
LABELS = np.where(ROWS["days"] > 35, "bad", "good")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines")
    ROWS.assign(status=LABELS).to_csv(folder / "rows.csv", index=False)
    csopt.run([*TINY, f"dataset.path={folder}/rows.csv", f"output={folder}/run"])
    return folder / "run"


FILES = {
    "ruled list": "-----------------\n|BZh9 |days|fee|\n|---------------|\n|north|   1|5.5|\n"
    "|---------------|\n|south|  59|5.5|\n-----------------\n",
    "markdown": "| BZh9 | days | fee |\n|:---|---:|---|\n|north|1|5.5|\n| south | 59 | 5.5 |\n",
    "mysql": "+-----+----+---+\n|BZh9 |days|fee|\n+-----+----+---+\n|north|1|5.5|\n"
    "|south|59|5.5|\n+-----+----+---+\n",
    "psql": " BZh9 | days | fee\n------+------+----\n north|1|5.5\n south | 59 | 5.5\n(2 rows)\n",
    "sqlcmd": "BZh9,days,fee\n----,----,---\nnorth,1,5.5\n====,====,===\nsouth,59,5.5\n",
    "comments": "BZh9,days,fee\nnorth,1,5.5\n#checked\n# by Ann, Bob, Cem\nsouth,59,5.5\n",
    "asides": "BZh9,days,fee\nnorth,1,5.5\n*****\n+--+--+\n...\n// later\nsouth,59,5.5\n",
    "pages": "BZh9,days,fee\nnorth,1,5.5\nPage 1 of 2\n\fBZh9,days,fee\nsouth,59,5.5\n",
    "a subtotal": "BZh9,days,fee\nnorth,1,5.5\nSubtotal,,5.5\nsouth,59,5.5\n",
    "a short row that starts with #": "BZh9,days,fee\nnorth,1,5.5\n#7,59\n",
    "a missing first cell": "BZh9,days,fee\n#N/A,1\nsouth,59,5.5\n",
    "empty rows at the end": "BZh9,days,fee\nnorth,1,5.5\nsouth,59,\n,,\n,,\n",
    "tabs before an empty column": "BZh9\tdays\tfee\n\t1\t5.5\n\t59\t5.5\n",
    "dashes for gaps": "BZh9,days,fee\n---,1,-\nsouth,59,5.5\n",
    "colour codes": "\x1b[1mBZh9,days,fee\x1b[0m\nnorth,1,5.5\nsouth,\x1b[31m59\x1b[0m,5.5\n",
}


@pytest.mark.parametrize("kind", FILES)
def test_two_data_rows_get_two_decisions(run, tmp_path, kind):
    (tmp_path / "new.txt").write_text(FILES[kind])
    assert main(["predict", str(run), f"{tmp_path}/new.txt", "-o", f"{tmp_path}/out.csv"]) == 0
    assert pd.read_csv(tmp_path / "out.csv")["decision"].tolist() == ["good", "bad"]


def test_an_empty_row_of_a_sheet_gets_no_decision(run, tmp_path):
    ROWS.reindex([1, -1, 59]).to_excel(tmp_path / "new.xlsx", index=False)
    assert main(["predict", str(run), f"{tmp_path}/new.xlsx", "-o", f"{tmp_path}/out.csv"]) == 0
    assert pd.read_csv(tmp_path / "out.csv")["decision"].tolist() == ["good", "bad"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "keys", "classes", "n_rows"),
    [
        (["bad", "good", "good", "NA"], ["dataset.positive=bad"], ["bad", "good"], 45),
        (["bad", "good", "good", "NULL", "n.a.", "."], [], ["bad", "good"], 30),
        (
            ["bad", "good", "(blank)", "#NV", "undefined"],
            ["dataset.positive=bad"],
            ["bad", "good"],
            24,
        ),
        (["yes", "no", "None", "unknown", "-"], [], ["no", "yes"], 24),
        (["mild", "none", "severe"], [], ["mild", "none", "severe"], 60),
        (["+", "-", "0"], [], ["+", "-", "0"], 60),
        (["fraud", "-", "-"], [], ["-", "fraud"], 60),
        (["EU", "EU", "NA"], ["dataset.positive=NA"], ["EU", "NA"], 60),
    ],
)
def test_a_gap_in_the_label_is_no_class(tmp_path, labels, keys, classes, n_rows):
    ROWS.assign(status=np.resize(labels, 60)).to_csv(tmp_path / "rows.csv", index=False)
    data = csopt.run([*TINY, *keys, f"dataset.path={tmp_path}/rows.csv", f"output={tmp_path}"])[
        "data"
    ]
    assert (data["classes"], data["n_rows"]) == (classes, n_rows)


@pytest.mark.parametrize("mark", ["NA", "", "?", "nan", "null"])
def test_an_estimator_refuses_a_gap_in_the_label(mark):
    with pytest.raises(csopt.CsoptError, match="marks a missing label, first in row 2"):
        csopt.CostSensitiveClassifier().fit(ROWS, np.resize(["bad", "good", mark], 60))


def test_a_rare_label_counts_as_negative_and_is_not_stored(tmp_path):
    rows = ROWS.assign(status=["paid by Ann", *LABELS[1:]])
    result = csopt.run([*TINY, "dataset.positive=bad", f"output={tmp_path}"], data=rows)
    assert result["data"]["class_counts"] == [24, 36]
    with zipfile.ZipFile(tmp_path / "model" / "model.csopt") as model:
        assert "by ann" not in (model.read("state.json").decode() + str(result)).lower()
