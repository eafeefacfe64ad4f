"""What a model is made of."""

from dataclasses import dataclass, field

from csopt._base.math.labels import Label
from csopt._base.records import Part
from csopt._base.registry import Kind
from csopt._base.spec import DecideSpec
from csopt._data.costs.costs import Costs
from csopt._data.table.schema import Schema
from csopt._data.table.target import Target
from csopt._decide.fitted_limits import FittedLimits
from csopt._decide.goals.goal import Goal
from csopt._decide.validation import Validation
from csopt._model.baseline import Baseline
from csopt._model.incumbent import Incumbent
from csopt._model.predictor import Expectation, Predictor
from csopt._model.profile import Profile
from csopt._model.reason_codes import ReasonCodes
from csopt.protocols import Array


@dataclass(repr=False, eq=False)
class Fitted:
    schema: Schema
    target: Target
    predictor: Predictor
    pricing: Costs
    """The costs that it decides by: the user's, or those that its goal chose."""
    goal: Goal
    parts: tuple[Part, ...]
    """The trial behind each component of `predictor`."""
    validation: Validation | None = None
    limits: DecideSpec = field(default_factory=DecideSpec)
    baselines: dict[str, Baseline] = field(default_factory=dict)
    incumbent: Incumbent | None = None
    decides_by: Array | None = None
    """Costs that stand for a baseline's rule, where that does not decide by the real ones."""
    terms: FittedLimits | None = None
    """What `limits` come to under the model's own costs, unless that depends on the batch."""
    surcharge: Array | None = None
    """What the limits added to the costs that the loss was trained with."""
    expectations: dict[tuple[int, str], Expectation] = field(default_factory=dict)
    """For each of `pricing.unknowns()`."""
    profile: Profile | None = None
    reason_codes: ReasonCodes = field(default_factory=ReasonCodes)
    favourable: Label | None = None
    """The decision that impact ratios are about, if the run named one."""
    keeps_rows: bool = False
    """Whether it was opened from a file with validation rows, which its copies then keep too."""


def predictors_of(model: Fitted) -> list[Predictor]:
    """The model's own, then those of its baselines, each once."""
    used = [model.predictor, *(baseline.predictor for baseline in model.baselines.values())]
    return list({id(predictor): predictor for predictor in used if predictor}.values())


def plugins_needed(model: Fitted) -> set[tuple[Kind, str]]:
    """The registered parts that it takes to load the model."""
    members = [member for predictor in predictors_of(model) for member in predictor.members]
    backends: set[tuple[Kind, str]] = {("backend", member.backend) for member in members}
    return backends | {("features", member.features) for member in members}


def input_columns(model: Fitted) -> list[str] | None:
    """The columns that deciding needs; None if they go by position."""
    per = [] if model.limits.per is None else [str(model.limits.per)]
    names = [*model.schema.columns, *model.pricing.columns, *per]
    return list(dict.fromkeys(names)) if model.schema.named else None
