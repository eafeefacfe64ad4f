"""What each column contributes to a row's log-odds, and the reasons for a decision."""

from csopt._model.explain.effects import column_effects
from csopt._model.explain.tables import check_reasons, contributions, reasons_for

__all__ = ["check_reasons", "column_effects", "contributions", "reasons_for"]
