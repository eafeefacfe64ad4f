"""What the two searches share: running the tuner in memory, and reporting as scikit-learn does."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags

from csopt._base import (
    Candidate,
    ComponentSpec,
    CsoptError,
    RunError,
    RunSpec,
    SearchSpec,
    TrialRecord,
    warn,
)
from csopt._estimators.adapter import Adapter
from csopt._estimators.base import Decider, searched_model
from csopt._estimators.inputs import Inputs, seed_of
from csopt._estimators.log import Log, tracking_spec
from csopt._estimators.results import cv_results
from csopt._estimators.spaces import component_specs
from csopt._model import WRAPPED
from csopt._tuning import Search


class Searcher(Decider):
    estimator: Any
    backend: str
    loss: str
    param_distributions: dict[str, Any] | None
    timeout: float | None
    cv: Any
    n_jobs: int | None
    tracking: bool | dict[str, Any]
    verbose: int
    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, BaseEstimator):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _search(
        self, inputs: Inputs, spec: RunSpec, n_trials: Any, groups: Any, usual: int | None = None
    ) -> dict[str, Any]:
        """Fit, and return the task's further results. `usual` stands in for no budget at all."""
        backends: dict[str, Any] = {}
        if self.estimator is None:
            backend, loss = component_specs(self.backend, self.loss, self.param_distributions)
        else:
            usual_backend = inspect.signature(type(self)).parameters["backend"].default
            if (self.backend, self.loss) != (usual_backend, "auto"):
                raise CsoptError(
                    "estimator takes the place of backend and loss; give one or the other."
                )
            backend, loss = ComponentSpec(WRAPPED), ComponentSpec()
            adapter = Adapter(self.estimator, self.param_distributions, inputs.target.classes)
            backends[WRAPPED] = adapter
            if n_trials is None and not adapter.space:
                n_trials = 1
        if n_trials is None and self.timeout is None:
            n_trials = usual
        spec = replace(
            spec,
            backend=backend,
            loss=loss,
            search=SearchSpec(n_trials, self.timeout, 1 if self.n_jobs is None else self.n_jobs),
            tracking=tracking_spec(self.tracking),
            seed=seed_of(self.random_state),
        )
        search = Search(
            inputs.data,
            spec,
            classes=inputs.target.classes,
            positive=inputs.target.positive,
            splits=inputs.splits(self.cv, spec.seed, groups),
            backends=backends,
        )
        background = search.job.task.background
        about = {"task": spec.task.name, "beta": spec.task.beta, "background": background}
        with Log(type(self).__name__, inputs, spec, about, self.verbose) as log:
            try:
                study = search.run(None, log.opened, log.trial)
            except (RunError, CsoptError):
                if backends and log.first:
                    # The study keeps only an error's text, and the traceback says more.
                    for fold in range(len(search.folds)):
                        search.folds.fit(log.first.candidate, fold)
                raise
            final = search.final(study)
            self._keep(searched_model(inputs, final, about))
            best = {"trial": final.best.number, **self.model_.about, **final.conclusion.metrics}
            log.finish(self.model_, study.records, {"best": best, **final.conclusion.extras})
        _warn_of_trouble(study.records, interrupted=study.interrupted)
        params = [_params(record.candidate, backends.get(WRAPPED)) for record in study.records]
        self.study_ = study.study
        self.n_splits_ = len(search.folds)
        self.cv_results_ = cv_results(study.records, params, self.n_splits_)
        self.best_index_ = study.records.index(final.best)
        self.best_params_ = params[self.best_index_]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        if backends:
            wrapped: Any = final.predictor.components[0].members[0].model
            self.best_estimator_ = wrapped.estimator
        return final.conclusion.extras


def _params(candidate: Candidate, adapter: Adapter | None) -> dict[str, Any]:
    if adapter:
        return adapter.values(candidate.params)
    return {"backend": candidate.backend, "loss": candidate.loss, **candidate.params}


def _warn_of_trouble(records: Sequence[TrialRecord], *, interrupted: bool) -> None:
    if failed := [record for record in records if record.state == "failed"]:
        warn(
            f"{len(failed)} of {len(records)} trials failed; cv_results_['reason'] has each "
            f"cause. The first: {failed[0].reason}"
        )
    if interrupted:
        warn(f"The search was interrupted, so the model is the best of {len(records)} trials.")
