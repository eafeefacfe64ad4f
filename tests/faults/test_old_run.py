"""A run folder that csopt 0.1 left when it was killed must stay resumable."""

import json
import shutil
from pathlib import Path

import csopt

FOLDER = Path(__file__).with_name("half_finished")
# Every range is given, so that tuning the built-in ones does not make this another search.
OVERRIDES = [
    "dataset=german_numeric",
    "backend=linear",
    "backend.l2={low:0.01,high:100}",
    "loss=bregman",
    "loss.R={low:2,high:32}",
    "loss.warmup=0.2",
    "loss.ramp=0.5",
    "search.folds=2",
    "search.repeats=1",
    "search.n_trials=6",
    "tracking.enabled=false",
]


def test_a_half_finished_run_resumes_with_its_trials(tmp_path):
    lines = map(json.loads, (FOLDER / "study" / "journal.log").read_text().splitlines())
    stored = [line["user_attr"]["csopt"]["record"] for line in lines if line["op_code"] == 8]
    output = shutil.copytree(FOLDER, tmp_path / "run")
    result = csopt.run([*OVERRIDES, f"output={output}"])
    trials = json.loads((output / "trials.json").read_text())
    assert result["search"]["n_trials"] == len(trials) == 6
    assert len(stored) == 3
    assert [trial["scores"]["value"] for trial in trials[:3]] == [
        record["scores"]["value"] for record in stored
    ]
    assert result["search"]["n_failed"] == 0
