"""Made-up trials for a tracker, and ways to read back what MLflow holds."""

from mlflow import MlflowClient

from csopt._base.records import Candidate, Scale, Scores, TrialRecord
from csopt._base.spec import TrackingSpec
from csopt._tracking.opening import open_tracker

COST = Scale()
RESULT = {
    "best": {"trial": 1, "backend": "linear", "loss": "bregman", "cv_cost": 0.4},
    "data": {"fingerprint": "abc123"},
    "test": {"mean_cost": 0.5, "interval": [0.4, 0.6], "confusion": {"counts": [[1]]}},
    "baselines": {"constant": {"mean_cost": 0.7, "saving_interval": None, "significant": True}},
    "verdict": ["Calling a *good* row <bad> is cheap."],
}


def record(number, value=1.0, state="complete", fits=None, params=None):
    scores = Scores(
        value=value,
        fold_scores=[value + 1, value - 1],
        metrics={"cv_cost": value},
        curve=[3.0, 2.0, 1.5],
        t_search={"fits": fits} if fits else None,
    )
    return TrialRecord(
        number=number,
        state=state,
        candidate=Candidate("linear", "bregman", params or {"alpha": 0.1}, {"R": 2.0 + number}),
        scores=None if state == "failed" else scores,
        started=1_700_000_000.0 + number,
        seconds=0.5,
        reason="it broke" if state == "failed" else None,
    )


def fit(t, f_measure, bound):
    return {"t": t, "fn": 3, "fp": 4, "f_measure": f_measure, "epsilon": 0.0, "cone_bound": bound}


class Study:
    """One study in one store. Each `open` stands for a machine, or for a repeat of the command."""

    def __init__(self, uri, study_id):
        self.uri, self.id = uri, study_id
        self.warnings = []

    @property
    def client(self):
        return MlflowClient(self.uri)

    def open(self, params=None, nest=False, scale=COST, **settings):
        return open_tracker(
            TrackingSpec(**{"uri": self.uri} | settings),
            study_id=self.id,
            name="german",
            params=params or {"dataset": {"name": "german"}},
            tags={},
            warn=self.warnings.append,
            scale=scale,
            nest_under_active_run=nest,
        )

    def runs(self, kind=None):
        experiments = [one.experiment_id for one in self.client.search_experiments()]
        found = self.client.search_runs(experiments, f"tags.`csopt.study` = '{self.id}'")
        found = [run for run in found if kind in (None, run.data.tags.get("csopt.kind"))]
        return sorted(found, key=lambda run: run.data.tags["csopt.key"])

    def history(self, run, key):
        points = self.client.get_metric_history(run.info.run_id, key)
        return sorted((point.step, point.value) for point in points)

    def artifacts(self, run):
        return [one.path for one in self.client.list_artifacts(run.info.run_id)]

    def assert_whole(self, n_trials):
        """One parent with every trial under it, once, and nothing left running."""
        (parent,) = self.runs("search")
        trials = self.runs("trial")
        assert sorted(int(run.data.tags["csopt.trial"]) for run in trials) == list(range(n_trials))
        assert {run.data.tags["mlflow.parentRunId"] for run in trials} == {parent.info.run_id}
        assert all(run.data.params and "seconds" in run.data.metrics for run in trials)
        assert "RUNNING" not in {run.info.status for run in self.runs()}
