"""The contract of a `Strategy`, as pytest tests."""

import pickle
from dataclasses import FrozenInstanceError, fields, replace
from typing import Any

import numpy as np
import pytest

from csopt._decide.cone.fmeasure import Errors, Totals
from csopt._decide.cone.t_search import TSearch, search_t
from csopt.protocols import Strategy


class StrategyContract:
    """Subclass as `TestMyStrategy`, with a fixture `strategy` that returns an instance."""

    def test_is_a_frozen_dataclass_with_the_common_settings(self, strategy: Any) -> None:
        assert {"max_fits", "tolerance", "threshold"} <= {field.name for field in fields(strategy)}
        assert type(strategy)().max_fits >= 1
        assert pickle.loads(pickle.dumps(strategy)) == strategy
        with pytest.raises(FrozenInstanceError):
            strategy.max_fits = 1

    @pytest.mark.parametrize("beta", [0.5, 1.0, 3.0])
    @pytest.mark.parametrize(
        "learner", ["exact", "erratic", "flags nothing", "flags all", "perfect"]
    )
    def test_proposes_new_values_in_range(self, strategy: Any, learner: str, beta: float) -> None:
        tried = [t for t, _ in _search(replace(strategy, tolerance=None), learner, beta).fits]
        assert len(set(tried)) == len(tried)
        assert all(0 < t < 1 + beta**2 for t in tried)

    def test_depends_on_the_history_alone(self, strategy: Any) -> None:
        search = _search(replace(strategy, tolerance=None), "erratic")
        for count in reversed(range(len(search.fits))):
            history = replace(search, fits=search.fits[:count]).history()
            assert strategy.propose(history) == search.fits[count][0]

    @pytest.mark.parametrize("n_done", [0, 1, 3])
    def test_leaves_pending_values_alone(self, strategy: Any, n_done: int) -> None:
        search = _search(replace(strategy, tolerance=None), "exact")
        search = replace(search, fits=search.fits[:n_done])
        pending: list[float] = []
        for _ in range(4):
            history = search.history(pending)
            if (t := strategy.propose(history)) is not None:
                assert t not in history.taken
                pending.append(t)

    def test_comes_near_the_optimum_of_an_exact_learner(self, strategy: Strategy) -> None:
        search = _search(strategy, "exact")
        optimum = search.totals.f_measure(*_PROFILES.T).max()
        assert search.history().bound >= optimum - 1e-9
        assert search.best()[1] >= (0.98 if strategy.max_fits > 1 else 0.5) * optimum


_RECALLS = np.linspace(0, 1, 101)
_PROFILES = np.column_stack([200 * (1 - _RECALLS), 1800 * _RECALLS**6])


def _search(strategy: Strategy, learner: str, beta: float = 1.0) -> TSearch:
    totals, rng = Totals(200.0, 1800.0, beta), np.random.default_rng(0)

    def fit_at(t: float) -> Errors:
        fn, fp = {
            "exact": _PROFILES[totals.cost(t, *_PROFILES.T).argmin()],
            "erratic": rng.choice(_PROFILES),
            "flags nothing": _PROFILES[0],
            "flags all": _PROFILES[-1],
            "perfect": (0.0, 0.0),
        }[learner]
        return Errors(fn, fp)

    return search_t(fit_at, strategy, totals)
