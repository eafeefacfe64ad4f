"""From training data, a goal and a plan to a model. Every face of csopt comes through here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from csopt._base.errors import CsoptError, RunError
from csopt._base.machine import cores
from csopt._base.messages import STAGES, TRIALS
from csopt._base.records import Part, Scale, TrialRecord, summary_of
from csopt._base.result import Result
from csopt._base.states import to_state
from csopt._data.loading.training import TrainingData
from csopt._data.table.split import Splits
from csopt._decide.goals.goal import Goal
from csopt._features.view import ColumnView
from csopt._model.applying import with_limits
from csopt._model.model import DecisionModel
from csopt._model.predictor import Component, Predictor
from csopt._model.profile import Profile
from csopt._model.wrapped import RawSchema
from csopt._search.baselines import fit_baselines, rows_alone
from csopt._search.earlier import earlier_teacher
from csopt._search.final import Final, all_validated, build_final, validation_of
from csopt._search.folds import Folds
from csopt._search.importance import feature_importances
from csopt._search.job import best_cross_entropy, ranked
from csopt._search.limited_goal import GoalWithLimits, stale_warnings
from csopt._search.monotone import monotone_section, with_directions
from csopt._search.new_keys import Refit, with_new_keys
from csopt._search.observer import Observer, TuneResult
from csopt._search.outcomes import with_expected_costs
from csopt._search.plan import ChosenSettings, Plan
from csopt._search.scorecard import on_scale, with_card_settings
from csopt._search.search import Search, problem_of
from csopt._search.sizes import by_size
from csopt._search.space import SearchSpace, check_steps
from csopt._search.study.engine import StudyResult, check_search, limited_threads
from csopt._search.study.sampler import param_importances
from csopt._search.teacher import Teacher, teach, teachers_named, untaught_baseline
from csopt._search.trial import TrialModel
from csopt.protocols import Array

_CUT_SHORT = (
    "The time budget cut the training of this model short, so it may be far from its best, or "
    "hardly trained. Raise search.timeout."
)


def tune(
    data: TrainingData, goal: Goal, plan: Plan, observer: Observer | None = None
) -> TuneResult | None:
    """None if the observer, or another process that shares the study, has the model."""
    check_search(plan.search)
    plan = with_card_settings(plan, data)
    data = with_expected_costs(data, plan.seed)
    limited_goal = GoalWithLimits.of(goal, data, plan.decide, plan.batch)
    plan = with_directions(
        replace(plan, columns=data.schema.features, has_past=data.rows.n_summaries > 0), data
    )
    plan = replace(plan, view=ColumnView.of(data.schema, plan.monotone or ()))
    if not plan.validates:
        return _fit_once(data, goal, plan)
    watcher, search = observer or Observer(), Search(data.rows, limited_goal, plan)
    has_teacher = plan.chosen and plan.chosen.teacher
    named_run = None if has_teacher else earlier_teacher(teachers_named(search), data)
    folder = watcher.checked()
    teacher = teach(search, named_run, folder)

    def opened(study_id: str, earlier: list[TrialRecord]) -> None:
        # Only a search that the study has accepted may replace the teacher.
        if teacher:
            teacher.keep(folder)
        watcher.opened(study_id, earlier)

    def ended(record: TrialRecord, trial: TrialModel | None) -> None:
        TRIALS.info("%s", _progress_line(record, goal.scale))
        watcher.trial_ended(record, _trial_models(data, goal, record, trial) if trial else {})

    try:
        study = search.run(folder, opened, ended, teacher.seconds if teacher else 0.0)
    except (RunError, CsoptError):
        # The study keeps only an error's text, and for the user's own code the traceback says more.
        for fold in range(len(search.folds)) if plan.learners and search.records else ():
            search.folds.fit(search.records[0].candidate, fold)
        raise
    with study.finalising() as elsewhere:
        if elsewhere:
            watcher.finished_elsewhere(elsewhere)
        elif not watcher.has_model(study):
            result = _conclude(data, search, study, teacher)
            watcher.finished(result)
            return result
    return None


def _conclude(
    data: TrainingData, search: Search, study: StudyResult, teacher: Teacher | None
) -> TuneResult:
    STAGES.info("Fitting the final model%s", " and the baselines" * search.plan.baselines)
    goal = search.job.goal
    with limited_threads(search.n_threads):
        search.rescore()
        final = build_final(search)
        forecast, winner = search.folds.forecast(final.proba), final.best.candidate
        rule = goal.rule(forecast)
        chosen = None if goal.uses_costs else rule.costs
        costs = data.rows.costs if chosen is None else chosen
        baselines, recipes = (
            fit_baselines(search, final, costs) if search.plan.baselines else ({}, {})
        )
        if search.plan.baselines and search.plan.abilities(winner.backend).is_student:
            baselines["untaught"] = untaught_baseline(search, winner)
        if search.plan.baselines and search.plan.has_past and not study.interrupted:
            baselines["rows_alone"] = rows_alone(search, final)
        baselines |= {"teacher": teacher.baseline(search)} if teacher else {}
        sizes = (
            {}
            if study.interrupted or not search.plan.baselines
            else by_size(search, final.best, teacher)
        )
        served = _as_served(final, search, rule.costs, data.target.positive)
        model = replace(
            _model(data, goal, served.predictor, [Part.of(*part) for part in final.parts], chosen),
            validation=validation_of(search, served, chosen),
            surcharge=search.folds.surcharge,
            baselines=all_validated(baselines, search, final),
            profile=_profile(data),
        )
    model = with_limits(model, search.plan.decide)
    score = search.job.limited_goal.realised(forecast, rule.costs)[0]
    cut_short = sum(share for record, share in final.parts if record.scored.cut_short) > 0.5

    def importances() -> dict[str, dict[str, float]]:
        found = {} if study.interrupted else feature_importances(search, final, chosen)
        return {"params": param_importances(study.study), "features": {}, "generated": {}} | found

    def new_keys(train_keys: Array, test_keys: Array, features: Any) -> dict[str, Array]:
        own = [(r.candidate, r.scored.settled, goal.reweighting(r.scored)) for r, _ in final.parts]
        predictors: dict[str, tuple[Predictor, Sequence[Refit]]] = {"model": (final.predictor, own)}
        for name, recipe in recipes.items():
            predictors[name] = baselines[name].predictor or final.predictor, [recipe]
        lesson_of = teacher.lesson_for(search, None) if teacher else None
        with limited_threads(search.n_threads):
            return with_new_keys(search, predictors, train_keys, test_keys, features, lesson_of)

    sections = _sections(search, final, {goal.scale.cv_key: score, **rule.metrics})
    sections |= goal.sections(final.best, rule, blended=len(final.parts) > 1)
    return TuneResult(
        model,
        study,
        sections | sizes | monotone_section(search.plan),
        [_CUT_SHORT] * cut_short + stale_warnings(search.job.limited_goal, search.records),
        importances,
        new_keys,
        ChosenSettings(
            tuple(r.candidate for r, _ in final.parts), teacher.candidates if teacher else ()
        ),
    )


def _as_served(final: Final, search: Search, costs: Array, positive: int | None) -> Final:
    """On the lenders' scale, if one is asked for. `costs` are those of the validation rows."""
    if search.plan.scale is None or positive is None:
        return final
    surcharge = search.job.limited_goal.limits.surcharge(search.folds.forecast(final.proba), costs)
    rows = replace(search.folds.data.take(search.folds.rows), costs=costs + surcharge)
    predictor, proba = on_scale(final.predictor, search.plan.scale, positive, rows, final.proba)
    return replace(final, predictor=predictor, proba=proba)


def _sections(search: Search, final: Final, metrics: dict[str, float]) -> Result:
    best = to_state(Part.of(final.best)) | {"value": final.best.scored.value} | metrics
    del best["share"]
    return {
        "search": summary_of(search.records, search.seconds())
        | {"validation": search.folds.splits.description},
        "best": best,
        "blend": [to_state(Part.of(*part)) for part in final.parts] if search.job.blends else [],
        "losses": _losses(search),
    }


def _losses(search: Search) -> dict[str, Any] | None:
    """Either loss at its best, for the best backend and features that were tried with both."""
    kinds: dict[tuple[str, str], list[TrialRecord]] = {}
    for record in ranked(search.ranking):
        kinds.setdefault((record.candidate.backend, record.candidate.features), []).append(record)
    for records in kinds.values():
        bregman = [record for record in records if record.candidate.loss == "bregman"]
        if bregman and (plain := best_cross_entropy(records)):
            break
    else:
        return None
    smoothed = search.job.goal.scale.smoothed
    return {
        "backend": bregman[0].candidate.backend,
        "features": bregman[0].candidate.features,
        "tried": sorted({record.candidate.params["R"] for record in bregman}),
        "R": bregman[0].candidate.params["R"],
        "bregman": smoothed(bregman[0].scored.value),
        "cross_entropy": smoothed(plain[0].scored.value),
    }


def _fit_once(data: TrainingData, goal: Goal, plan: Plan) -> TuneResult:
    candidate = SearchSpace.of(plan, problem_of(data.rows, goal)).planned[0]
    check_steps(plan, data.rows)
    rows, n_threads = np.arange(len(data.rows)), cores(plan.search.n_jobs)
    folds = Folds(data.rows, Splits([(rows, rows)], "no validation"), plan)
    with threadpool_limits(n_threads):
        member = folds.refit(candidate, {}, n_threads=n_threads)
    part = Part(None, candidate.backend, candidate.loss, candidate.params, candidate.features)
    predictor, positive = Predictor.plain(Component.uncalibrated(member)), data.target.positive
    if plan.scale and positive is not None:
        proba = predictor.proba(data.rows.features)
        predictor = on_scale(predictor, plan.scale, positive, data.rows, proba)[0]
    model = _model(data, goal, predictor, [part])
    return TuneResult(replace(model, profile=_profile(data)))


def _profile(data: TrainingData) -> Profile | None:
    is_raw = isinstance(data.schema, RawSchema)
    rows = data.rows
    return None if is_raw else Profile.of(data.schema, rows.features, rows.groups, rows.weights)


def _trial_models(
    data: TrainingData, goal: Goal, record: TrialRecord, trial: TrialModel
) -> dict[int | None, DecisionModel]:
    """Compact models, of the first fold alone."""
    made: dict[int | None, tuple[Component, Array | None]] = {
        fit: (Component.uncalibrated(member), costs)
        for fit, (member, costs) in enumerate(trial.tried)
    }
    made[None] = replace(trial.component, members=trial.component.members[:1]), trial.costs
    return {
        fit: _model(data, goal, Predictor.plain(component), [Part.of(record)], costs)
        for fit, (component, costs) in made.items()
    }


def _model(
    data: TrainingData,
    goal: Goal,
    predictor: Predictor,
    parts: Sequence[Part],
    chosen: Array | None = None,
) -> DecisionModel:
    """`chosen` are the costs that the goal chose, if the user's do not apply."""
    pricing = data.costs if chosen is None else data.costs.with_matrix(chosen)
    pricing = replace(pricing, by_row=None).among(
        data.schema.file_columns or data.schema.columns, strict=False
    )
    return DecisionModel(
        data.schema.trained_on(data.rows.features),
        data.target,
        predictor,
        pricing,
        goal,
        tuple(parts),
        expectations=dict(data.expectations),
    )


def _progress_line(record: TrialRecord, scale: Scale) -> str:
    score = record.scores and f"{scale.cv_key} {record.scores.metrics[scale.cv_key]:.4g}"
    return (
        f"Trial {record.number} {record.state}: {record.candidate.backend}, "
        f"{score or record.reason}, {record.seconds:.1f} s"
    )
