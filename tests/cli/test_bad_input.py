from pathlib import Path

import pytest

from csopt import CsoptError, run

GERMAN = "run dataset=german tracking=off"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("rnu", "Did you mean 'run'?"),
        ("dataset=german", "csopt run dataset=german"),
        ("run --fast", "--fast"),
        ("run", "dataset.path=FILE"),
        ("run german", "key=value"),
        ("run dataset=germna", "Did you mean 'german'?"),
        ("run dataset=loans.csv", "dataset.path=loans.csv"),
        ("run --config-dir nowhere dataset=german", "no config folder"),
        ("run --config nowhere.yaml", "nowhere.yaml"),
        ("run dataset.path=nowhere.csv", "nowhere.csv"),
        (f"{GERMAN} search.n_trails=3", "Did you mean search.n_trials?"),
        (f"{GERMAN} n_trials=3", "Did you mean search.n_trials?"),
        (f"{GERMAN} cost.fn=3", "Did you mean costs.fn?"),
        (f"{GERMAN} bakend=linear", "Did you mean backend?"),
        (f"{GERMAN} +search.colour=red", "no key search.colour"),
        (f"{GERMAN} ~search.colour", "no key search.colour"),
        (f"{GERMAN} seed.value=3", "no key seed.value"),
        (f"{GERMAN} costs=5", "costs is a section"),
        (f"{GERMAN} backend=xgbost", "Did you mean 'xgboost'?"),
        (f"{GERMAN} backend.name=xgbost", "Did you mean 'xgboost'?"),
        (f"{GERMAN} backend=linear,xgboost", "Add -m"),
        (f"{GERMAN} seed=range(3)", "Add -m"),
        (f"{GERMAN} costs.fn=1,5", "decimal point"),
        (f"{GERMAN} costs.matrix=[[0,1],[5,0]", "] is missing"),
        (f"{GERMAN} search.n_trials=2.5", "must be a whole number"),
        (f"{GERMAN} search.n_trials=0", "at least 1"),
        (f"{GERMAN} search.timeout=nan", "must be a number"),
        (f"{GERMAN} search.prune=perhaps", "true or false"),
        (f"{GERMAN} seed=-1", "seed must be"),
        (f"{GERMAN} dataset.test_size=25", "such as 0.25"),
        (f"{GERMAN} task=fmeasure task.beta=0", "task.beta must be above 0"),
        (f"{GERMAN} tracking.models=some", "'improving'"),
        (f"{GERMAN} output=${{nowhere}}", "nowhere"),
        (f"{GERMAN} launcher=joblib", "add -m"),
        (f"{GERMAN} dataset.target=outcome", "outcome"),
        (f"{GERMAN} costs.matrix=[[0,1]]", "matrix"),
        (f"{GERMAN} backend=xgboost backend.max_dept=3", "max_depth"),
        (f"{GERMAN} -m backend=linear,xgbost", "Did you mean 'xgboost'?"),
        (f"{GERMAN} -m search.n_trials=2,0", "at least 1"),
        (f"{GERMAN} -m loss.R=interval(2,8)", "{low:A,high:B}"),
        (f"{GERMAN} -m seed=range(200) costs.fn=range(200)", "40,000 jobs"),
        (f"{GERMAN} -m seed=1,2 launcher=joblib hydra.launcher.n_job=2", "n_job"),
        ("predict run", "RUN FILE"),
        ("predict nowhere new.csv", "nowhere"),
        ("predict a b.csv backend=linear", "only costs.*, decide.*"),
        ("evaluate a b.csv costs.fnn=2", "Did you mean costs.fn?"),
        ("report", "FOLDER"),
        ("report .", "no finished run"),
        ("ui --port 0", "--port"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(cli, command, message):
    ending = cli(*command.split())
    assert (ending.code, ending.out) == (2, "")
    assert message in ending.err
    assert len(ending.err.splitlines()) == 1
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("error", "code"), [(OSError("no http://ann:s3cret@127.0.0.1"), 1), (KeyboardInterrupt(), 130)]
)
def test_other_faults_show_a_traceback_only_on_request(cli, monkeypatch, error, code):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("rich.console.Console.print", fail)
    plain, debugged = cli("plugins"), cli("--debug", "plugins")
    assert (plain.code, debugged.code) == (code, code)
    assert len(plain.err.splitlines()) == 1
    assert "Traceback" in debugged.err
    assert "s3cret" not in plain.err + debugged.err


@pytest.mark.parametrize("overrides", ["dataset=german", ["dataset=nowhere"], ["-m"]])
def test_the_function_raises_instead_of_exiting(overrides):
    with pytest.raises(CsoptError):
        run(overrides)


def test_text_cannot_steer_the_terminal(cli):
    ending = cli("predict", "\x1b[2Jé\rx", "new.csv")
    assert r"\x1b[2Jé\rx" in ending.err
    assert "\x1b" not in ending.err
