"""The objective for `lightgbm.train`, `lightgbm.cv` and `LGBMClassifier`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError, listing
from csopt._boosters.objective import RAMP_ROUNDS, BoosterObjective
from csopt.protocols import Array, Loss


def lightgbm_objective(
    costs: Any, R: float | None = None, *, loss: Loss | str | None = None, ramp: int = RAMP_ROUNDS
) -> LightGBMObjective:
    """A cost-sensitive objective for LightGBM.

    Parameters
    ----------
    costs : matrix, mapping, path or array
        `[true][decision]`, a mapping by label, `{"fn": 5, "fp": 1}`, or one matrix for each
        training row.
    R : float, default=None
        Train with the Bregman loss at this R. With neither `R` nor `loss`, the loss is a blend of
        cross-entropy and R = 2 that needs no tuning.
    loss : Loss or str, default=None
        Any other loss, or its name.
    ramp : int, default=30
        The rounds over which the loss goes from cross-entropy to its final form.

    Returns
    -------
    callable
        Its `params()` go to LightGBM. Its methods `decide`, `proba`, `metric`, `early_stopping`
        and `init_model` do the rest.

    Examples
    --------
    >>> import csopt, lightgbm
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.8], random_state=0)
    >>> objective = csopt.lightgbm_objective({"fn": 5, "fp": 1})
    >>> params = objective.params() | {"verbosity": -1}
    >>> booster = lightgbm.train(params, lightgbm.Dataset(X, y), 10)
    >>> objective.decide(booster, X).shape
    (300,)
    """
    return LightGBMObjective(costs, R, loss, ramp)


class LightGBMObjective(BoosterObjective):
    """Pass its `params()` to `train`, `cv` or `LGBMClassifier`."""

    _how_to_match_rows = "Give the costs of the training rows, in their order."

    def params(self) -> dict[str, Any]:
        """The objective itself, the number of classes, and what a custom objective needs."""
        n_classes = len(self._prices.classes)
        return {
            "objective": self,
            "num_class": 1 if n_classes == 2 else n_classes,
            # The built-in metrics would take margins for probabilities.
            "metric": "None",
            # A custom objective crashes LightGBM if the filter leaves no feature.
            "feature_pre_filter": False,
        }

    def init_model(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The `init_model` that starts training from the class priors.

        Unlike an `init_score`, it becomes the first round of the model and is saved with it.
        """
        lightgbm = _lightgbm()
        priors = np.log(self._priors(y, sample_weight))
        starts = [priors[1] - priors[0]] if len(priors) == 2 else priors - priors.mean()
        # With nothing to split on, a round gives one leaf for each class.
        blank = lightgbm.Dataset(np.zeros((2, np.shape(X)[1])), np.arange(2))
        params = {
            "objective": "binary" if len(starts) == 1 else "multiclass",
            "num_class": len(starts),
            "num_threads": 1,
            "verbosity": -1,
        }
        model = lightgbm.train(params, blank, num_boost_round=1)
        for tree, start in enumerate(starts):
            model.set_leaf_output(tree, 0, start)
        return model

    def early_stopping(self, rounds: int, **options: Any) -> Any:
        """`lightgbm.early_stopping`, but it starts to watch when R has risen."""
        return _WaitingStop(self._recipe.rise(), _lightgbm().early_stopping(rounds, **options))

    def _margins(self, model: Any, X: Any) -> Any:
        is_cv = isinstance(model, _lightgbm().CVBooster)
        # LightGBM takes columns by position, and writes the spaces in their names as underscores.
        booster = model.boosters[0] if is_cv else getattr(model, "booster_", model)
        trained = booster.feature_name()
        names = getattr(X, "column_names", getattr(X, "columns", trained))
        given = [str(name).replace(" ", "_") for name in names]
        if trained not in (given, [f"Column_{at}" for at in range(len(trained))]):
            raise CsoptError(
                f"The model was trained on the columns {listing(trained)}, but these rows have "
                f"{listing(given)}. Pass the same columns in the same order."
            )
        margins = model.predict(X, raw_score=True)
        return np.mean(margins, axis=0) if is_cv else margins

    def _row_numbers(self, data: Any) -> Array | None:
        return None if data.used_indices is None else np.asarray(data.used_indices)

    def _softmax_damping(self) -> float:
        n_classes = len(self._prices.classes)
        return n_classes / (n_classes - 1)

    def _report(self, name: str, value: float, *, native: bool) -> Any:
        return name, value, False


class _WaitingStop:
    def __init__(self, wait: int, stop: Any) -> None:
        self.wait, self._stop, self.order = wait, stop, stop.order

    def __call__(self, env: Any) -> None:
        first = min(env.begin_iteration + self.wait, env.end_iteration - 1)
        if env.iteration >= first:
            self._stop(replace(env, begin_iteration=first))


def _lightgbm() -> Any:
    try:
        import lightgbm
    except ImportError as error:
        raise CsoptError("This needs LightGBM; install it with `pip install lightgbm`.") from error
    return lightgbm
