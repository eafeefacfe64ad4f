"""The saving for known and for new values of a repeating key, such as a customer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from csopt._base.records import Scale
from csopt._base.result import Result
from csopt._base.wording import decimals_for
from csopt._evidence.verdict import TITLES, interval_in_words
from csopt._model.fitted import Fitted
from csopt._model.predictor import Predictor
from csopt.protocols import Array

_Model = TypeVar("_Model", bound=Fitted)


@dataclass(frozen=True)
class _Recorded(Predictor):
    """Stands in for a predictor on the one set of rows whose probabilities it holds."""

    recorded: Array

    def proba(self, features: Any) -> Array:
        return self.recorded


def without_keys(model: _Model, proba: Mapping[str, Array]) -> _Model:
    """The model and its baselines as they score the test rows when no key is known to them."""

    def recorded(predictor: Predictor, name: str) -> Predictor:
        return _Recorded(predictor.components, predictor.shares, predictor.calibrator, proba[name])

    baselines = {
        name: replace(one, predictor=one.predictor and recorded(one.predictor, name))
        for name, one in model.baselines.items()
        if one.predictor is None or name in proba
    }
    return replace(model, predictor=recorded(model.predictor, "model"), baselines=baselines)


def keys_section(column: str, judged: Mapping[str, Result], scale: Scale) -> dict[str, Any]:
    """The result's `keys`, from the evidence on `new` and on `known` ones. The lower is first."""
    against = "incumbent" if "incumbent" in judged["new"]["baselines"] else "constant"
    savings: list[dict[str, Any]] = [
        {"keys": kind}
        | {name: (evidence["test"] or {})[name] for name in ("n_rows", scale.key, "interval")}
        | {
            name: evidence["baselines"][against][name]
            for name in ("saving", "saving_interval", "significant", "in_doubt")
        }
        for kind, evidence in judged.items()
    ]
    savings.sort(key=lambda one: one["saving"])
    return {"column": column, "against": against, "savings": savings}


def keys_in_words(section: Mapping[str, Any], scale: Scale) -> str:
    savings = section["savings"]
    decimals = decimals_for(max(abs(one["saving"]) for one in savings), 3)
    unit, verb = ("", "gains") if scale.rises else (" a row", "saves")
    lower, higher = (
        f"{one['saving']:z,.{decimals}f}{unit} on {one['keys']} ones"
        + interval_in_words(one["saving_interval"], decimals)
        for one in savings
    )
    rest = "for new ones" if savings[0]["keys"] == "new" else "for the test rows as they are"
    return (
        f"Rows of one {section['column']!r} are alike. Against {TITLES[section['against']]} the "
        f"model {verb} {lower}, and {higher}. The other figures are {rest}."
    )
