"""Which backends and losses are searched, and which trials come first."""

from collections.abc import Mapping
from dataclasses import fields
from itertools import zip_longest
from typing import Any

from csopt._base import Candidate, ComponentSpec, CsoptError, choices_hint, component
from csopt._study import Suggest
from csopt._tuning.dimensions import Dimensions
from csopt.protocols import Backend, Choice, Problem

# Cheap and dependable first: a short budget may end after any of them.
AUTO_BACKENDS = ("linear", "xgboost", "network", "forest")
AUTO_LOSSES = ("cross_entropy", "bregman")
_FURTHER_LOSS_STARTS = {"bregman": [{"R": 32.0}, {"R": 2.0}]}


class SearchSpace:
    def __init__(
        self,
        backend: ComponentSpec,
        loss: ComponentSpec,
        problem: Problem,
        instances: Mapping[str, Backend],
    ) -> None:
        serving = _serving_backends(backend.name, loss.name, problem, instances)
        self.own_losses = {name: learner.own_loss for name, learner in serving.items()}
        self.backends = {
            name: Dimensions.of(
                "backend", name, learner.space, learner.defaults, _settings(backend, name, serving)
            )
            for name, learner in serving.items()
        }
        names = AUTO_LOSSES if loss.name == "auto" else (loss.name,)
        takes_loss = None in self.own_losses.values()
        self.losses = {name: _loss_dimensions(name, loss) for name in names if takes_loss}
        _refuse_unknown("backend", backend, self.backends)
        _refuse_unknown("loss", loss, self.losses)
        self.planned = self._plan(serving, problem)
        """Strong settings, tried before any is sampled and never pruned."""

    def draw(self, suggest: Suggest, slot: int) -> Candidate:
        start = self.planned[slot] if slot < len(self.planned) else None
        backend = _choose(suggest, "backend", self.backends, start.backend if start else None)
        params = self.backends[backend].draw(suggest, start.backend_params if start else None)
        if own_loss := self.own_losses[backend]:
            return Candidate(backend, own_loss, params)
        loss = _choose(suggest, "loss", self.losses, start.loss if start else None)
        loss_params = self.losses[loss].draw(suggest, start.loss_params if start else None)
        return Candidate(backend, loss, params, loss_params)

    def describe(self) -> dict[str, Any]:
        described: dict[str, Any] = {"backend": list(self.backends), "loss": list(self.losses)}
        for dimensions in (*self.backends.values(), *self.losses.values()):
            described |= dimensions.describe()
        return described

    def _plan(self, serving: Mapping[str, Backend], problem: Problem) -> list[Candidate]:
        by_backend = [
            self._starts(name, learner, problem, alone=len(serving) == 1)
            for name, learner in serving.items()
        ]
        planned: list[Candidate] = []
        for turn in zip_longest(*by_backend):
            for candidate in turn:
                if candidate and candidate not in planned:
                    planned.append(candidate)
        return planned

    def _starts(self, name: str, learner: Any, problem: Problem, *, alone: bool) -> list[Candidate]:
        settings = learner.starts(problem) if hasattr(learner, "starts") else [{}]
        points = [self.backends[name].start(setting) for setting in settings]
        if learner.own_loss:
            return [Candidate(name, learner.own_loss, point) for point in points]
        first, *others = self.losses.values()
        by_point = [Candidate(name, first.name, point, first.start({})) for point in points]
        by_loss = [Candidate(name, loss.name, points[0], loss.start({})) for loss in others]
        if not alone:
            return by_point[:2] + by_loss
        further = [
            Candidate(name, loss.name, points[0], loss.start(setting))
            for loss in self.losses.values()
            for setting in _FURTHER_LOSS_STARTS.get(loss.name, [])
        ]
        return by_point[:1] + by_loss + by_point[1:] + further


def _choose(suggest: Suggest, name: str, options: Mapping[str, Any], preset: str | None) -> str:
    return (
        suggest(name, Choice(tuple(options)), preset) if len(options) > 1 else next(iter(options))
    )


def _serving_backends(
    backend: str, loss: str, problem: Problem, instances: Mapping[str, Backend]
) -> dict[str, Backend]:
    serving, refusals = {}, []
    for name in AUTO_BACKENDS if backend == "auto" else (backend,):
        learner = instances[name] if name in instances else component("backend", name)()
        reason = learner.declines(problem)
        if learner.own_loss and loss not in ("auto", learner.own_loss):
            reason = f"it has its own {learner.own_loss} loss, so leave out loss={loss}"
        if reason:
            refusals.append(f"The backend {name} cannot serve this run: {reason.rstrip('.')}.")
        else:
            serving[name] = learner
    if not serving:
        raise CsoptError(" ".join(refusals) + " Or choose another backend.")
    return serving


def _settings(spec: ComponentSpec, name: str, names: Mapping[str, Any]) -> dict[str, Any]:
    """Settings for every component, overlaid with those nested under this one's name."""
    common = {param: value for param, value in spec.params.items() if param not in names}
    own = spec.params.get(name, {})
    if not isinstance(own, Mapping):
        raise CsoptError(f"Settings under {name} need a param's name, as in {name}.PARAM={own}.")
    return common | dict(own)


def _loss_dimensions(name: str, spec: ComponentSpec) -> Dimensions:
    kind = component("loss", name)
    defaults = {field.name: getattr(kind(), field.name) for field in fields(kind) if field.init}
    dimensions = Dimensions.of("loss", name, kind.space, defaults, _settings(spec, name, {name: 0}))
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
