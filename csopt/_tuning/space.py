"""Which backends and losses are searched, and which trials come first."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain, zip_longest
from typing import Any, Self

import pandas as pd

from csopt._base import Candidate, ComponentSpec, CsoptError, choices_hint, component
from csopt._study import Suggest
from csopt._table import Dataset
from csopt._tuning.dimensions import Dimensions
from csopt._tuning.plan import Plan
from csopt._tuning.tags import Tags
from csopt.protocols import Backend, Choice, Problem

# Cheap and dependable first: a short budget may end after any of them.
AUTO_BACKENDS = ("linear", "xgboost", "network", "forest")
AUTO_LOSSES = ("cross_entropy", "bregman")
PLAIN, GENERATED = "plain", "generated"


@dataclass(frozen=True)
class SearchSpace:
    backends: dict[str, Dimensions]
    own_losses: dict[str, str | None]
    losses: dict[str, Dimensions]
    features: tuple[str, ...]
    asked: dict[str, Any]
    """The names that the user gave for the backend, the loss and the features."""
    planned: tuple[Candidate, ...] = ()
    """Strong settings, tried before any is sampled and never pruned."""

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
        generates = len(plan.backend.names(AUTO_BACKENDS)) > 1 and not problem.sparse
        features = tuple(plan.features.names([PLAIN, GENERATED] if generates else [PLAIN]))
        asked = {
            "backend": plan.backend.names(["auto"]),
            "loss": plan.loss.names(["auto"]) if losses else [],
            "features": plan.features.names(["auto"]),
        }
        return cls(backends, own_losses, losses, features, asked).with_starts(plan, problem)

    def draw(self, suggest: Suggest, slot: int) -> Candidate:
        start = self.planned[slot] if slot < len(self.planned) else None
        backend = _choose(suggest, "backend", self.backends, start and start.backend)
        features = _choose(suggest, "features", self.features, start and start.features)
        start = start if start and start.backend == backend else None
        params = self.backends[backend].draw(suggest, start.backend_params if start else None)
        if own_loss := self.own_losses[backend]:
            return Candidate(backend, own_loss, params, {}, features)
        loss = _choose(suggest, "loss", self.losses, start and start.loss)
        loss_start = start.loss_params if start and start.loss == loss else None
        return Candidate(
            backend, loss, params, self.losses[loss].draw(suggest, loss_start), features
        )

    def with_starts(self, plan: Plan, problem: Problem) -> Self:
        by_backend = [self._starts(name, plan.learner(name), problem) for name in self.backends]
        starts = [start for start in chain.from_iterable(zip_longest(*by_backend)) if start]
        planned: list[Candidate] = []
        for candidate in _with_features(starts, self.features, len(by_backend)):
            if candidate not in planned:
                planned.append(candidate)
        return replace(self, planned=tuple(planned))

    def _starts(self, name: str, learner: Backend, problem: Problem) -> list[Candidate]:
        points = [self.backends[name].start(each) for each in Tags.of(learner).starts(problem)]
        if learner.own_loss:
            return [Candidate(name, learner.own_loss, point) for point in points]
        first, *others = self.losses.values()
        by_point = [Candidate(name, first.name, point, first.start({})) for point in points]
        by_loss = [Candidate(name, loss.name, points[0], loss.start({})) for loss in others]
        if len(self.backends) > 1:
            return by_point[:2] + by_loss
        further = [
            Candidate(name, loss.name, points[0], loss.start(setting))
            for loss in self.losses.values()
            for setting in getattr(component("loss", loss.name), "starts", ())
        ]
        return by_point[:1] + by_loss + by_point[1:] + further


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


def _with_features(
    starts: list[Candidate], steps: Sequence[str], n_backends: int
) -> list[Candidate]:
    """The first start stays plain, as a safeguard and a yardstick. Then every backend meets the
    other steps, with its first settings, and the plain columns with its second.
    """
    if len(steps) == 1:
        return [replace(start, features=steps[0]) for start in starts]
    first, *others = sorted(steps, key=lambda name: name != PLAIN)
    leading, rest = starts[:n_backends], starts[n_backends:]
    # The first backend is the cheapest, and so the place to try the other losses early.
    early = [s for s in rest if s.backend == leading[0].backend and s.loss != leading[0].loss][:1]
    leading = [*leading[1:2], *early, *leading[2:], leading[0]]
    rest = [start for start in rest if start not in early]
    return [
        replace(starts[0], features=first),
        *(replace(start, features=name) for start in leading for name in others),
        *(replace(s, features=first if s.loss == starts[0].loss else others[0]) for s in rest),
    ]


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
        if plan.monotone and not Tags.of(learner).keeps_monotone:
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
