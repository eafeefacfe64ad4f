"""How to search: every setting of `tune` that is neither the data nor the goal."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from csopt._base.records import Candidate
from csopt._base.registry import component
from csopt._base.spec import ComponentSpec, DecideSpec, RunSpec, SearchSpec
from csopt._data.table.columns import Column
from csopt._data.table.split import Splits
from csopt._features.view import ColumnView
from csopt._learners.scorecard.model import PointScale
from csopt.protocols import Array, Backend, Choice, Params, Problem


@dataclass(frozen=True)
class Abilities:
    """What a backend may say of itself beyond its protocol, and what is assumed otherwise."""

    starts: Callable[[Problem], Sequence[Params]] = lambda problem: [{}]
    """Strong settings to try first."""
    plain_start: Params | None = field(default_factory=dict)
    """What differs from its first start when a blend tries it on the plain columns, if it does."""
    gives_probabilities: bool = True
    """Whether the softmax of its margins estimates probabilities even before calibration."""
    keeps_monotone: bool = False
    """Whether its models obey `FitRequest.monotone` on any input."""
    teacher_param: str | None = None
    """The param that names its teacher, if it can learn from `Rows.taught`."""
    is_student: bool = False
    """Whether it is what `as_student` gave. Its search tries generated features and R first."""
    makes_up_rows: bool = False
    """Whether a teacher's lesson for it has made-up rows too."""
    size_param: str | None = None
    """The param whose price is worth showing. A fit of another size comes as `FitRequest.warm`."""
    other_sizes: Sequence[float] = (0, 0.25, 0.5, 0.75, 1.5)
    """The multiples of the best trial's size that are scored."""
    calibrates_at_cutoffs: bool = False
    """Whether, under per-row costs, the rows near their cut-offs count most in its calibration."""
    shares_starts: bool = False
    """Whether another loss costs it little once it has fitted the same params by cross-entropy."""
    reads_in_blocks: bool = False
    """Whether dense training features may be a `LazyMatrix`, which saves their memory."""

    @classmethod
    def of(cls, backend: Backend) -> Self:
        """Each is read from the backend's attribute of the same name, if it has one."""
        usual = cls(gives_probabilities=backend.own_loss != "hinge")
        return cls(**{name: getattr(backend, name, value) for name, value in vars(usual).items()})


@dataclass(frozen=True)
class ChosenSettings:
    """The settings behind a model, which a refit trains again."""

    trials: tuple[Candidate, ...]
    teacher: tuple[Candidate, ...] = ()


@dataclass(frozen=True)
class Plan:
    backend: ComponentSpec = field(default_factory=ComponentSpec)
    loss: ComponentSpec = field(default_factory=ComponentSpec)
    features: ComponentSpec = field(default_factory=ComponentSpec)
    search: SearchSpec = field(default_factory=SearchSpec)
    decide: DecideSpec = field(default_factory=DecideSpec)
    seed: int = 0
    batch: float | None = None
    """How many rows will share `decide.capacity`; by default, all the training rows."""
    splits: Splits | None = None
    """The user's own folds, in place of `search.folds`."""
    validates: bool = True
    """If not, the first candidate is fitted once and its probabilities are used as they come."""
    baselines: bool = True
    learners: Mapping[str, Backend] = field(default_factory=dict)
    """Backends that are not registered, such as the user's own estimator."""
    identity: Mapping[str, Any] = field(default_factory=dict)
    """What else must not change when the study is resumed."""
    columns: Sequence[Column] = ()
    """What the features stand for, for a backend that has a method `for_columns`."""
    has_past: bool = False
    """Whether some of them summarise the past. `tune` takes both from the data."""
    monotone: Any = None
    """1 or -1 by column name: how the positive class's probability must move."""
    directions: Array | None = None
    """The same for each input column, about the second class. `tune` works it out."""
    min_text_rows: int = 5
    """How many training rows must share a text for the model to hold it."""
    view: ColumnView = field(default_factory=ColumnView)
    """How feature steps see the columns; `tune` takes it from the data."""

    scale: PointScale | None = None
    """That of the final scorecard. `tune` takes it from the backend's params."""
    taught: bool = True
    """If not, every backend learns from the labels, whatever its params say."""
    chosen: ChosenSettings | None = None
    """For a refit: its only trials, each of which runs to its end."""

    @classmethod
    def of(cls, spec: RunSpec, **more: Any) -> Self:
        more = {
            "monotone": spec.dataset.monotone,
            "min_text_rows": spec.dataset.min_text_rows,
        } | more
        return cls(
            spec.backend, spec.loss, spec.features, spec.search, spec.decide, spec.seed, **more
        )

    def repeating(self, chosen: ChosenSettings) -> Self:
        search = replace(self.search, n_trials=len(chosen.trials), timeout=None, prune=False)
        return replace(self, search=search, chosen=chosen)

    def learner(self, name: str) -> Backend:
        backend = self._backend(name)
        if hasattr(backend, "as_student") and self.teachers_of(name):
            backend = backend.as_student()
        return backend.for_columns(self.columns) if hasattr(backend, "for_columns") else backend

    def teachers_of(self, name: str) -> list[str]:
        """What this backend learns from in place of the labels: backends, or an earlier run."""
        backend, params = self._backend(name), self.backend.params
        if not (self.taught and (param := Abilities.of(backend).teacher_param)):
            return []
        own = params[name] if isinstance(params.get(name), Mapping) else {}
        given = {**backend.defaults, **params, **own}[param]
        given = given.options if isinstance(given, Choice) else given
        names = given if isinstance(given, list | tuple) else [given]
        return [str(one) for one in names if one not in (None, False, "none")]

    def _backend(self, name: str) -> Any:
        return self.learners[name] if name in self.learners else component("backend", name)()

    def abilities(self, name: str) -> Abilities:
        return Abilities.of(self.learner(name))
