"""Draws a trial's params with Optuna's TPE, one component of the search space at a time.

A name's part before the dot is its component. Each component learns from its own trials, so a
backend that is not winning still moves toward its own best settings. The samplers work on
copies in memory, which spares the storage a write for each param.
"""

import inspect
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import TPESampler
from optuna.trial import FrozenTrial, TrialState, create_trial

from csopt.protocols import Choice, Float, Int, Range

_STARTUP_TRIALS = 4
_SHIFT = " - "
_FEWEST_TRIALS = 5
_BEST_SHARE = 0.25


class Sampler:
    """The same seed, trial number and history give the same draw, in any process."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._components: dict[str, _ComponentSampler] = {}

    def suggester(self, number: int, trials: Sequence[FrozenTrial], seen: range) -> "Suggester":
        """Start trial `number`; one that was begun before gets the same params again.

        Trials that are not `seen` count as running even if they have ended.
        """
        begun = dict(trials[number].params) if number < len(trials) else {}
        return Suggester(partial(self._draw, number, trials, seen), begun)

    def _draw(
        self,
        number: int,
        trials: Sequence[FrozenTrial],
        seen: range,
        name: str,
        domain: BaseDistribution,
    ) -> dict[str, Any]:
        prefix = _prefix(name)
        if prefix not in self._components:
            self._components[prefix] = _ComponentSampler(prefix)
        component = self._components[prefix]
        component.learn(trials, seen)
        return component.draw(name, domain, zlib.crc32(f"{self._seed}/{number}/{name}".encode()))


@dataclass
class Suggester:
    """The `Suggest` of one trial. It gathers the params in the form that the study stores."""

    draw: Callable[[str, BaseDistribution], Mapping[str, Any]]
    begun: Mapping[str, Any]
    drawn: dict[str, Any] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    distributions: dict[str, BaseDistribution] = field(default_factory=dict)

    def __call__(self, name: str, values: Range, preset: Any = None) -> Any:
        origin = values.origin if isinstance(values, Float) and values.log else 0.0
        key = f"{name}{_SHIFT}{origin:g}" if origin else name
        domain = self.distributions[key] = _distribution(values, origin)
        planned = None if preset is None else _stored(preset, values, origin)
        # A trial that was begun under another release's plan keeps the params that it had.
        if preset is not None and self.begun.get(key, planned) == planned:
            self.params[key] = planned
            return preset
        if key in self.begun:
            self.drawn[key] = self.begun[key]
        if key not in self.drawn:
            self.drawn = {**self.draw(key, domain), **self.drawn}
        stored = self.params[key] = self.drawn[key]
        if isinstance(values, Choice):
            return values.options[_labels(values).index(stored)]
        return min(max(stored + origin, values.low), values.high) if origin else stored


def plain_name(stored: str) -> str:
    """`bregman.R` for `bregman.R - 1`, as a param with an origin is stored."""
    return stored.partition(_SHIFT)[0]


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, optuna.logging.ERROR))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


class _ComponentSampler:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
        self._space: dict[str, BaseDistribution] | None = None
        """The params that all its trials share."""
        self._seen = 0
        self._size = 0
        self._unended: dict[int, int] = {}

    def learn(self, trials: Sequence[FrozenTrial], seen: range) -> None:
        for trial in trials[self._seen :]:
            own = {n: d for n, d in trial.distributions.items() if _prefix(n) == self._prefix}
            if own:
                params = {name: trial.params[name] for name in own}
                self._study.add_trial(
                    create_trial(state=TrialState.RUNNING, params=params, distributions=own)
                )
                self._space = {n: own[n] for n in self._space or own if n in own}
                self._unended[trial.number] = self._size
                self._size += 1
        self._seen = len(trials)
        for number in [n for n in self._unended if n in seen and trials[n].state.is_finished()]:
            if trials[number].state == TrialState.COMPLETE:
                self._study.tell(self._unended.pop(number), trials[number].value)
            else:
                # TPE overlooks failed trials, and so would keep going back to where they fail.
                self._study.tell(self._unended.pop(number), state=TrialState.PRUNED)

    def draw(self, name: str, domain: BaseDistribution, seed: int) -> dict[str, Any]:
        """Draw `name`, together with the params that have always come with it."""
        space = self._space if self._space and name in self._space else {name: domain}
        space = dict(sorted(space.items()))
        self._study.sampler = _FixedSpaceTPE(space, seed)
        trial = self._study.ask(space)
        self._study.tell(trial, state=TrialState.FAIL)
        self._size += 1
        return trial.params


class _FixedSpaceTPE(TPESampler):
    """Is told its space, since inferring it would mean a pass over all trials for each draw."""

    def __init__(self, space: Mapping[str, BaseDistribution], seed: int) -> None:
        # Both are the default from Optuna 5 on, and were experimental before.
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            super().__init__(
                n_startup_trials=_STARTUP_TRIALS, seed=seed, multivariate=True, constant_liar=True
            )
        self._space = {name: domain for name, domain in space.items() if not domain.single()}

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return self._space


def _prefix(name: str) -> str:
    return plain_name(name).partition(".")[0]


def _distribution(values: Range, origin: float) -> BaseDistribution:
    if isinstance(values, Choice):
        return CategoricalDistribution(_labels(values))
    if isinstance(values, Int):
        return IntDistribution(values.low, values.high, log=values.log)
    return FloatDistribution(values.low - origin, values.high - origin, log=values.log)


def _stored(value: Any, values: Range, origin: float) -> Any:
    if isinstance(values, Choice):
        return _labels(values)[values.options.index(value)]
    return int(value) if isinstance(values, Int) else float(value) - origin


def _labels(choice: Choice) -> list[Any]:
    """The options, with a stand-in for each that Optuna could not store or tell from another."""
    labels: list[Any] = []
    for place, option in enumerate(choice.options):
        plain = option is None or type(option) in (bool, int, float, str)
        usable = plain and option == option and option not in labels
        labels.append(option if usable else f"option {place}")
    return labels


def param_importances(study: optuna.Study) -> dict[str, float]:
    """Shares that sum to one, largest first; empty when the trials are too few to tell."""
    try:
        trials = study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
        if len(trials) < _FEWEST_TRIALS:
            return {}
        with warnings.catch_warnings(action="ignore"):
            scores = _scores(study, {name for trial in trials for name in trial.params})
    except Exception:  # noqa: BLE001 - a chart is not worth a finished search.
        return {}
    total = sum(scores.values())
    ranked = sorted(scores.items(), key=lambda item: (-item[1], item[0]))
    return {plain_name(name): score / total for name, score in ranked if score > 1e-9}


def _scores(study: optuna.Study, names: set[str]) -> dict[str, float]:
    # Only now, since it imports scikit-learn, which takes a second.
    from optuna.importance import PedAnovaImportanceEvaluator

    if "target_quantile" in inspect.signature(PedAnovaImportanceEvaluator).parameters:
        evaluator = PedAnovaImportanceEvaluator(target_quantile=_BEST_SHARE)
    else:
        evaluator = PedAnovaImportanceEvaluator(baseline_quantile=_BEST_SHARE)  # type: ignore[call-arg]
    if int(optuna.__version__.partition(".")[0]) >= 5:
        return evaluator.evaluate(study)
    # Optuna 4 leaves out the params that some trials lack, unless asked for one at a time.
    return {name: evaluator.evaluate(study, [name]).get(name, 0.0) for name in names}
