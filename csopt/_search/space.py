"""Which backends and losses are searched, and which trials come first."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain, zip_longest
from typing import Any, Self

import pandas as pd

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.records import Candidate
from csopt._base.registry import component
from csopt._base.spec import ComponentSpec
from csopt._data.table.dataset import Dataset
from csopt._data.table.summaries import ALONE
from csopt._features.wide import is_wide
from csopt._search.dimensions import Dimensions
from csopt._search.plan import Abilities, Plan
from csopt._search.study.job import Suggest
from csopt.protocols import Backend, Choice, Problem

# Cheap and dependable first: a short budget may end after any of them.
AUTO_BACKENDS = ("linear", "xgboost", "network", "forest")
AUTO_LOSSES = ("cross_entropy", "bregman")
PLAIN, GENERATED = "plain", "generated"
# With more rows there are too few folds for pruning to make a branch cheap.
_MOST_ROWS_TO_RACE = 30_000
# A blend's first trials, by whether it races the clock: then the dearest backend waits for the
# cheapest one's branches. A trial that is listed twice runs at its first place.
_ORDER = {
    False: ("yardstick", "firsts", "branches and later in turn"),
    True: ("yardstick", "quick firsts", "quick branches", "firsts", "plain", "branches", "later"),
}


@dataclass(frozen=True)
class SearchSpace:
    backends: dict[str, Dimensions]
    own_losses: dict[str, str | None]
    losses: dict[str, Dimensions]
    features: tuple[str, ...]
    asked: dict[str, Any]
    """The names that the user gave for the backend, the loss and the features."""
    planned: tuple[Candidate, ...] = ()
    """Strong settings, tried before any is sampled."""

    @classmethod
    def of(cls, plan: Plan, problem: Problem) -> Self:
        serving = _serving_backends(plan, problem)
        backends = {
            name: Dimensions.of(
                "backend", name, one.space, one.defaults, _settings(plan.backend, name, serving)
            )
            for name, one in serving.items()
        }
        own_losses = {name: learner.own_loss for name, learner in serving.items()}
        names = plan.loss.names(AUTO_LOSSES) if None in own_losses.values() else []
        losses = {name: _loss_dimensions(name, plan.loss, names) for name in names}
        _refuse_unknown("backend", plan.backend, backends)
        _refuse_unknown("loss", plan.loss, losses)
        _refuse_unknown("features", plan.features, {})
        has_student = any(Abilities.of(learner).is_student for learner in serving.values())
        is_blend = len(plan.backend.names(AUTO_BACKENDS)) > 1
        reads_a_matrix = all(learner.encoding != "raw" for learner in serving.values())
        screens = reads_a_matrix and is_wide(problem.n_rows, problem.n_features)
        generates = (is_blend or has_student or screens) and not problem.sparse
        features = tuple(plan.features.names([PLAIN, GENERATED] if generates else [PLAIN]))
        features += (features[-1] + ALONE,) if plan.has_past else ()
        asked = {
            "backend": plan.backend.names(["auto"]),
            "loss": plan.loss.names(["auto"]) if losses else [],
            "features": plan.features.names(["auto"]),
        }
        return cls(backends, own_losses, losses, features, asked).with_starts(plan, problem)

    def draw(self, suggest: Suggest, start: Candidate | None, step: str | None = None) -> Candidate:
        """The sampler chooses whatever `start` and the feature `step` leave open."""
        backend = _choose(suggest, "backend", self.backends, start and start.backend)
        features = _choose(suggest, "features", self.features, start.features if start else step)
        start = start if start and start.backend == backend else None
        params = self.backends[backend].draw(suggest, start.backend_params if start else None)
        if own_loss := self.own_losses[backend]:
            return Candidate(backend, own_loss, params, {}, features)
        loss = _choose(suggest, "loss", self.losses, start and start.loss)
        loss_start = start.loss_params if start and start.loss == loss else None
        return Candidate(
            backend, loss, params, self.losses[loss].draw(suggest, loss_start), features
        )

    def screens(self, problem: Problem) -> bool:
        """Whether the table is so wide that a slow learner gets all of it only at first."""
        is_free = self.asked["features"] == ["auto"] and GENERATED in self.features
        return is_free and is_wide(problem.n_rows, problem.n_features)

    def only(self, trials: Sequence[Candidate]) -> Self:
        """With nothing left to draw. Trials whose backend cannot serve these rows are left out."""
        planned = tuple(trial for trial in trials if trial.backend in self.backends)
        if not planned:
            raise CsoptError("The model's backends cannot serve these rows. Run a new search.")
        losses = (trial.loss for trial in planned if not self.own_losses[trial.backend])
        return replace(
            self,
            backends={name: Dimensions(name, {}, {}, {}) for name in self.backends},
            losses={name: Dimensions(name, {}, {}, {}) for name in losses},
            features=tuple(dict.fromkeys(trial.features for trial in planned)),
            planned=planned,
        )

    def with_starts(self, plan: Plan, problem: Problem) -> Self:
        starts = {name: self._starts(name, plan.learner(name), problem) for name in self.backends}
        steps = sorted((x for x in self.features if not x.endswith(ALONE)), key=PLAIN.__ne__)
        if len(starts) > 1:
            is_racing = plan.search.timeout is not None and problem.n_rows <= _MOST_ROWS_TO_RACE
            wanted = self._for_a_blend(starts, steps, plan, is_racing)
        elif plan.abilities(*starts).is_student:
            wanted = self._for_a_student(next(iter(starts.values())), steps)
        else:
            ((first, *later),) = starts.values()
            alone = [first, *self._with_other_losses(first), *later]
            if not self.own_losses[first.backend]:
                alone += self._with_settings(first, self.losses, "starts")
            wanted = [replace(start, features=step) for start in alone for step in steps]
        if self.screens(problem):
            is_slow = {name: plan.learner(name).flexible for name in starts}
            wanted[1:] = [x for x in wanted[1:] if x.features != PLAIN or not is_slow[x.backend]]
        if plan.has_past:
            # The rows alone compete once each backend has had its turn, with the two cheapest.
            bare = [replace(each[0], features=self.features[-1]) for each in starts.values()]
            wanted[len(starts) + 1 : len(starts) + 1] = bare[:2]
        planned = (each for at, each in enumerate(wanted) if each not in wanted[:at])
        return replace(self, planned=tuple(planned))

    def _starts(self, name: str, learner: Backend, problem: Problem) -> list[Candidate]:
        """The backend's strong settings, with its own loss or the first that is searched."""
        points = [self.backends[name].start(each) for each in Abilities.of(learner).starts(problem)]
        if learner.own_loss:
            return [Candidate(name, learner.own_loss, point) for point in points]
        loss = next(iter(self.losses.values()))
        return [Candidate(name, loss.name, point, loss.start({})) for point in points]

    def _for_a_blend(
        self,
        starts: Mapping[str, list[Candidate]],
        steps: Sequence[str],
        plan: Plan,
        is_racing: bool,
    ) -> list[Candidate]:
        """Each backend once, the branches of those fits, plain columns, and second starts.

        The very first keeps the plain columns, as a safeguard and a yardstick. The order is
        measured by `benchmarks/first_trials.py`.
        """
        plain, richer = steps[0], steps[1:] or steps
        sharing = [name for name in starts if plan.abilities(name).shares_starts]
        cheapest, *others = (replace(each[0], features=plain) for each in starts.values())
        firsts = [replace(one, features=step) for one in (*others, cheapest) for step in richer]
        trunks = [replace(starts[name][0], features=richer[0]) for name in sharing]
        trunks[1:1] = [cheapest] * (cheapest.backend in sharing)
        losses = list(self.losses)[1:]
        branches = [b for trunk in trunks for b in self._with_settings(trunk, losses, "branches")]
        seconds = [
            replace(second, features=richer[0] if name in sharing else plain)
            for name, each in starts.items()
            for second in each[1:2]
        ]
        unshared = [other for one in firsts for other in self._with_other_losses(one)]
        on_plain = [
            replace(
                one, backend_params=self.backends[one.backend].start({**one.backend_params, **own})
            )
            for one in others
            if (own := plan.abilities(one.backend).plain_start) is not None
        ]
        later = [*seconds[:1], *on_plain, *seconds[1:]]
        later += [one for one in unshared if one.backend not in {b.backend for b in branches}]
        last = [one for one in firsts if one.backend == others[-1].backend not in sharing]
        stages: dict[str, Iterable[Candidate | None]] = {
            "yardstick": [cheapest],
            "firsts": firsts,
            "quick firsts": [one for one in firsts if one not in last],
            "quick branches": [one for one in branches if one.backend == cheapest.backend],
            "plain": on_plain,
            "branches": branches,
            "later": later,
            "branches and later in turn": chain.from_iterable(zip_longest(branches, later)),
        }
        return [one for stage in _ORDER[is_racing] for one in stages[stage] if one]

    def _for_a_student(self, starts: list[Candidate], steps: Sequence[str]) -> list[Candidate]:
        """One fit and its branches, which differ in the loss alone, and then the other starts."""
        trunk, *later = (replace(start, features=steps[-1]) for start in starts)
        branches = self._with_settings(trunk, self.losses, "branches")
        branched = {branch.loss for branch in branches}
        others = [one for one in self._with_other_losses(trunk) if one.loss not in branched]
        return [trunk, *branches, *others, *later, *(replace(trunk, features=s) for s in steps)]

    def _with_other_losses(self, start: Candidate) -> list[Candidate]:
        losses = [] if self.own_losses[start.backend] else list(self.losses.values())[1:]
        return [replace(start, loss=loss.name, loss_params=loss.start({})) for loss in losses]

    def _with_settings(self, start: Candidate, losses: Iterable[str], tag: str) -> list[Candidate]:
        """`start` with each setting that a loss's class lists under `tag`."""
        return [
            replace(start, loss=name, loss_params=self.losses[name].start(setting))
            for name in losses
            for setting in getattr(component("loss", name), tag, ())
        ]


def check_steps(plan: Plan, data: Dataset) -> None:
    """A feature step that was named must be able to serve."""
    for name in sorted(set(plan.features.names()) - {PLAIN}):
        step = component("features", name)()
        reason = "it needs a table, and the data is sparse"
        if isinstance(data.features, pd.DataFrame):
            reason = step.declines(plan.view.show(data.features.head(0)))
        if reason:
            raise CsoptError(
                f"The feature step {name} cannot serve this run: {reason.rstrip('.')}. "
                "Choose another, or features=plain."
            )


def _choose(suggest: Suggest, name: str, options: Collection[str], preset: Any) -> str:
    return (
        suggest(name, Choice(tuple(options)), preset) if len(options) > 1 else next(iter(options))
    )


def _serving_backends(plan: Plan, problem: Problem) -> dict[str, Backend]:
    """Those of the plan's backends that can serve. One that was named must."""
    serving, refusals, losses = {}, {}, plan.loss.names(["auto"])
    for name in plan.backend.names(AUTO_BACKENDS):
        learner = plan.learner(name)
        reason = learner.declines(problem)
        if learner.own_loss and not {"auto", learner.own_loss} & set(losses):
            reason = f"it has its own {learner.own_loss} loss, so leave out loss={plan.loss.name}"
        if plan.monotone and not Abilities.of(learner).keeps_monotone:
            reason = "it cannot keep a column monotone, so leave out dataset.monotone"
        if reason:
            refusals[name] = f"The backend {name} cannot serve this run: {reason.rstrip('.')}."
        else:
            serving[name] = learner
    if not serving or refusals.keys() & plan.backend.names():
        reasons = " ".join(refusals.values()) or "The list of backends is empty."
        raise CsoptError(f"{reasons} Or choose another backend.")
    return serving


def _settings(spec: ComponentSpec, name: str, names: Collection[str]) -> dict[str, Any]:
    """Settings for every component, overlaid with those nested under this one's name."""
    common = {param: value for param, value in spec.params.items() if param not in names}
    own = spec.params.get(name, {})
    if not isinstance(own, Mapping):
        raise CsoptError(f"Settings under {name} need a param's name, as in {name}.PARAM={own}.")
    return common | dict(own)


def _loss_dimensions(name: str, spec: ComponentSpec, names: list[str]) -> Dimensions:
    kind = component("loss", name)
    defaults = {field.name: getattr(kind(), field.name) for field in fields(kind) if field.init}
    dimensions = Dimensions.of("loss", name, kind.space, defaults, _settings(spec, name, names))
    for point in dimensions.extremes():
        kind(**point)
    return dimensions


def _refuse_unknown(kind: str, spec: ComponentSpec, parts: Mapping[str, Dimensions]) -> None:
    known = sorted({param for part in parts.values() for param in part.params})
    for key, setting in spec.params.items():
        nested = key in parts
        allowed = parts[key].params if nested else known
        for param in setting if nested else [key]:
            if param not in allowed:
                path = f"{kind}.{key}.{param}" if nested else f"{kind}.{key}"
                hint = choices_hint(param, allowed) if allowed else "It has none; drop the key."
                raise CsoptError(f"{path} is not a param of this run's {kind}. {hint}")
