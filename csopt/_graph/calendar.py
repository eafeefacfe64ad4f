"""The Gregorian calendar as arithmetic on nodes or arrays. Time counts from 1899-12-30."""

from typing import Any

from csopt._graph.nodes import apply

DAY = 86_400.0
# Counted from 0000-03-01, every year and every cycle of 4, 100 or 400 ends with its leap day.
_FIRST_DAY = 693_899.0


def weekday(seconds: Any) -> Any:
    """Monday is 0."""
    return divided(apply("floor", seconds / DAY) + 5.0, 7.0)[1]


def hour(seconds: Any) -> Any:
    # Typed dates are exact to three minutes, so 14:00 may arrive as 13:58.
    return divided(apply("floor", apply("round", seconds / 600.0) / 6.0), 24.0)[1]


def month(seconds: Any) -> Any:
    return divided(_since_march(seconds)[0] + 2.0, 12.0)[1] + 1.0


def day_of_month(seconds: Any) -> Any:
    return apply("floor", _since_march(seconds)[1] / 5.0) + 1.0


def days_of(year: Any, month: Any, day: Any) -> Any:
    years, months = divided(12.0 * year + month - 3.0, 12.0)
    leaps = [apply("floor", years / cycle) for cycle in (4.0, 100.0, 400.0)]
    first = 365.0 * years + leaps[0] - leaps[1] + leaps[2]
    return first + apply("floor", (153.0 * months + 2.0) / 5.0) + day - (_FIRST_DAY + 1)


def _since_march(seconds: Any) -> tuple[Any, Any]:
    """Whole months, and the rest in fifths of a day: five months have 153 days."""
    quarters = 4.0 * apply("floor", seconds / DAY) + (4 * _FIRST_DAY + 3)
    of_century = apply("floor", divided(quarters, 146_097.0)[1] / 4.0)
    of_year = apply("floor", divided(4.0 * of_century + 3.0, 1_461.0)[1] / 4.0)
    return divided(5.0 * of_year + 2.0, 153.0)


def divided(number: Any, divisor: float) -> tuple[Any, Any]:
    whole = apply("floor", number / divisor)
    return whole, number - whole * divisor
