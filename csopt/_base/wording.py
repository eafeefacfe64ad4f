"""Numbers, counts and users' text as they appear in messages, without any password."""

import math
import re

CUT_SHORT = " (its training was cut short for lack of time)"
"""Stands in the stored description of such a baseline."""
# The last "@" of the word ends the password, since people leave "@", "/" and "#" in it unescaped.
_IN_AUTHORITY = re.compile(r"(://[^\s:/]*:)(?:(?!://)\S)+@")
_TOKEN_AS_USER = re.compile(r"(https?://)[^\s:/@]+@(?![^\s/]*@)", re.IGNORECASE)
_IN_QUERY = re.compile(
    r"((?:[?&;]|%3B)[\w.-]*?(?:password|passwd|pwd|secret|token|api_?key)(?:=|%3D))[^\s&;'\"]+",
    re.IGNORECASE,
)


def amount(value: float) -> str:
    """Three significant digits, or whole units, and never an exponent."""
    return f"{value:z,.{decimals_for(value, 3)}f}"


def decimals_for(value: float, digits: int) -> int:
    # Profits and losses that cancel leave only rounding.
    if abs(value) < 1e-14:
        return 0
    return min(max(digits - 1 - math.floor(math.log10(abs(value))), 0), 15)


_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: object) -> str:
    """Spell out control characters, which a label could use to steer the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def redact(text: str) -> str:
    """Replace the password of every URL in `text` with `***`."""
    text = _IN_AUTHORITY.sub(r"\1***@", text)
    text = _TOKEN_AS_USER.sub(r"\1***@", text)
    return _IN_QUERY.sub(r"\1***", text)
