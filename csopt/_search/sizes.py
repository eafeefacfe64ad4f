"""How the best trial would have scored had it been smaller or larger."""

import math
from dataclasses import replace

import numpy as np

from csopt._base.records import TrialRecord
from csopt._base.result import Result
from csopt._search.search import Search
from csopt._search.teacher import Teacher
from csopt._search.trial import calibrator_for
from csopt.protocols import Array

_FEWEST_POINTS = 3


def by_size(search: Search, best: TrialRecord, teacher: Teacher | None) -> Result:
    """The result's `by_size`, for a backend that has a size. All scores are from validation."""
    candidate, folds, goal = best.candidate, search.folds, search.job.goal
    abilities = search.plan.abilities(candidate.backend)
    if (param := abilities.size_param) is None or search.job.blends:
        return {}

    def score(proba: Array) -> float:
        forecast = folds.forecast(proba)
        return search.job.limited_goal.realised(forecast, goal.rule(forecast).costs)[0]

    own, trial, reweighting = (
        candidate.params[param],
        search.model_of(best),
        goal.reweighting(best.scored),
    )
    scores = {own: score(trial.proba)}
    for size in sorted({max(math.ceil(own * share), 1) for share in abilities.other_sizes} - {own}):
        if search.is_overdue() and (size > own or len(scores) >= _FEWEST_POINTS):
            break
        resized = replace(candidate, backend_params=candidate.backend_params | {param: size})
        # A smaller fit is quick, and one that was cut short would misprice its size.
        deadline = search.deadline if size > own else math.inf
        fits = [
            folds.fit(resized, fold, reweighting, warm=member, deadline=deadline)
            for fold, member in enumerate(trial.component.members)
        ]
        margins = np.concatenate([fit.valid_margins for fit in fits])
        scores[size] = score(calibrator_for(folds, candidate, margins).proba(margins))
    points = [{"size": size, "score": scores[size]} for size in sorted(scores)]
    taught = teacher and score(teacher.proba)
    return {"by_size": {"param": param, "points": points, "teacher": taught}}
