"""Search t by climbing the F that fits really reach, with no theory of the learner."""

import math
from dataclasses import dataclass

from csopt.protocols import History, Step

__all__ = ["Climb"]

_GOLDEN = (math.sqrt(5) - 1) / 2
_FIRST_T = 0.5
_FIRST_STRIDE = 0.8
_FARTHEST = 12.0
_FINEST = 0.02


@dataclass(frozen=True)
class Climb:
    """Stride uphill in the log of the cost ratio until F falls, then narrow in on the top."""

    max_fits: int = 12
    # The bound is as unreliable as the learners this is for, so by default it ends nothing.
    tolerance: float | None = None
    threshold: bool = False

    def propose(self, history: History) -> float | None:
        full = 1 + history.beta**2
        taken = [math.log(t / (full - t)) for t in history.taken]
        if not taken:
            return _FIRST_T
        if history.steps:
            # On a plateau, the fit nearest to flagging as many rows as are positive leads.
            best = max(
                history.steps, key=lambda s: (s.f_measure, -abs(s.fn - s.fp), _lean(s) * s.t)
            )
            x = _next(math.log(best.t / (full - best.t)), taken, _lean(best))
        else:
            x = taken[0] - _FIRST_STRIDE
        return None if x is None else full / (1 + math.exp(-x))


def _lean(step: Step) -> int:
    """Which way t should go: down after more misses than false alarms, else up."""
    return -1 if step.fn > step.fp else 1


def _next(top: float, taken: list[float], lean: int) -> float | None:
    """The next log-ratio, given the best so far."""
    room = {
        side: min((side * (x - top) for x in taken if side * (x - top) > 0), default=math.inf)
        for side in (lean, -lean)
    }
    for side in room:
        behind = room[-side]
        x = top + side * (_FIRST_STRIDE if behind == math.inf else behind / _GOLDEN)
        if room[side] == math.inf and abs(x) < _FARTHEST:
            return x
    closed = {side: gap for side, gap in room.items() if _FINEST < gap < math.inf}
    if not closed:
        return None
    side = max(closed, key=closed.__getitem__)
    return top + side * (1 - _GOLDEN) * closed[side]
