"""What a backend may say of itself beyond its protocol, and what is assumed if it does not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from csopt.protocols import Backend, Params, Problem


@dataclass(frozen=True)
class Tags:
    starts: Callable[[Problem], Sequence[Params]]
    """Strong settings to try first."""
    gives_probabilities: bool
    """Whether the softmax of its margins estimates probabilities even before calibration."""
    keeps_monotone: bool
    """Whether its models obey `FitRequest.monotone` on any input."""
    teacher_param: str | None
    """The param that names its teacher, if it can learn from `Rows.taught`."""
    is_student: bool
    """Whether it is what `as_student` gave. Its search tries generated features and R first."""
    makes_up_rows: bool
    """Whether a teacher's lesson for it has made-up rows too."""
    size_param: str | None
    """The param whose price is worth showing. A fit of another size comes as `FitRequest.warm`."""
    other_sizes: Sequence[float]
    """The multiples of the best trial's size that are scored."""
    calibrates_at_cutoffs: bool
    """Whether, under per-row costs, the rows near their cut-offs count most in its calibration."""
    shares_starts: bool
    """Whether another loss costs it little once it has fitted the same params by cross-entropy."""

    @classmethod
    def of(cls, backend: Backend) -> Self:
        return cls(
            getattr(backend, "starts", lambda problem: [{}]),
            getattr(backend, "gives_probabilities", backend.own_loss != "hinge"),
            getattr(backend, "keeps_monotone", False),
            getattr(backend, "teacher_param", None),
            getattr(backend, "is_student", False),
            getattr(backend, "makes_up_rows", False),
            getattr(backend, "size_param", None),
            getattr(backend, "other_sizes", (0, 0.25, 0.5, 0.75, 1.5)),
            getattr(backend, "calibrates_at_cutoffs", False),
            getattr(backend, "shares_starts", False),
        )
