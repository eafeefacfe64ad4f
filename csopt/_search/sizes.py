"""How the best trial would have scored had it been smaller or larger."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from csopt._base.records import TrialRecord
from csopt._search.calibrating import calibrator_for
from csopt._search.search import Search
from csopt._search.tags import Tags
from csopt._search.teacher import Teacher
from csopt.protocols import Array


def by_size(search: Search, best: TrialRecord, teacher: Teacher | None) -> dict[str, Any]:
    """The result's `by_size`, for a backend that has a size. All scores are from validation."""
    candidate, folds, goal = best.candidate, search.folds, search.job.goal
    param = Tags.of(search.plan.learner(candidate.backend)).size_param
    if param is None or search.job.blends:
        return {}

    def score(proba: Array) -> float:
        forecast = folds.forecast(proba)
        return search.job.aim.realised(forecast, goal.rule(forecast).costs)[0]

    own, trial, tilt = candidate.params[param], search.model_of(best), goal.tilt(best.scored)
    scores = {own: score(trial.proba)}
    for size in sorted({1, *(math.ceil(own * quarters / 4) for quarters in (1, 2, 3, 6))} - {own}):
        if size > own and search.is_overdue():
            break
        resized = replace(candidate, backend_params=candidate.backend_params | {param: size})
        fits = [
            folds.fit(resized, fold, tilt, warm=member, deadline=search.deadline)
            for fold, member in enumerate(trial.component.members)
        ]
        margins = np.concatenate([fit.valid_margins for fit in fits])
        scores[size] = score(calibrator_for(folds, candidate, margins).proba(margins))
    points = [{"size": size, "score": scores[size]} for size in sorted(scores)]
    taught = teacher and score(teacher.proba)
    return {"by_size": {"param": param, "points": points, "teacher": taught}}
