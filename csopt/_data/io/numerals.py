"""Numbers as people write them: 1,234.5, 1.234,5, $(12), 7 %, 15:45."""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from csopt._base.errors import CsoptError
from csopt._data.io.cells import Votes, tidy
from csopt.protocols import Array

_LONGEST = 400
_DIGITS = re.compile(r"[0-9.,]*[0-9]")
_PARTS = re.compile(r"(\D*?)([.,]?\d(?:[\d.,'’ ]*\d)?\.?(?:e[+-]?\d+)?)(\D*)", re.ASCII)
_CURRENCY = re.compile(
    r"(?:us|[acr]|ca|au|nz|hk)?\$|[¢£¥\u20a0-\u20c0]|kr\.?|zł|kč|rs\.?"
    r"|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|brl|sek|nok|dkk|pln"
)
_SYMBOLS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹"}
_WORDS = {"true": 1.0, "false": 0.0, "∞": math.inf, "-∞": -math.inf} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_SIGNS = {("", ""): 1, ("+", ""): 1, ("-", ""): -1, ("", "-"): -1, ("(", ")"): -1}
_SIGN = re.compile(r"[-+() ]")
_NOT_SIGN = re.compile(r"[^-+()]")
_CLOCK = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap])\.?m\.?)?")
CLOCK_UNIT = "of a day"
_BOUND = re.compile(r"(?:[<>]=?|[≤≥~≈])(.+)|(.+)\+")


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}'’ ]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    whole = rf"\d+|{grouped}" + (f"|{lakhs}" if thousands == "," else "")
    return re.compile(rf"(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?")


_WITH_POINT, _BARE_POINT = _grammar(".", ","), str.maketrans("", "", ",'’ ")
_WITH_COMMA, _BARE_COMMA = _grammar(",", "."), str.maketrans(",", ".", ".'’ ")


class Numeral(NamedTuple):
    """A written number's value under each decimal mark; None where that mark cannot be meant."""

    point: float | None
    comma: float | None
    unit: str = ""

    @property
    def ambiguous(self) -> bool:
        return None not in (self.point, self.comma) and self.point != self.comma

    @property
    def mark(self) -> str | None:
        """The decimal mark that it cannot be read without, if there is one."""
        return "." if self.comma is None else "," if self.point is None else None

    @property
    def is_money(self) -> bool:
        return bool(self.unit and _CURRENCY.fullmatch(self.unit))

    @property
    def is_number(self) -> bool:
        """False for "5more" or "12 kg", which are numbers only if a whole column agrees."""
        return self.unit in ("", "%") or self.is_money

    def is_foreign_to(self, unit: str) -> bool:
        """Whether it names a currency, or a percentage, where `unit` is the usual one."""
        own, usual = (_SYMBOLS.get(name, name) for name in (self.unit, unit))
        return self.is_number and own not in ("", usual)

    def value(self, decimal: str | None) -> float:
        value = self.comma if decimal == "," or self.point is None else self.point
        value = self.point if value is None else value
        assert value is not None
        return value / 100 if self.unit == "%" else value


def parse_numeral(text: str) -> Numeral | None:
    if len(text) > _LONGEST:
        return None
    if _DIGITS.fullmatch(text):
        return _numeral(text, 1, "")
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
    text = tidy(text).lower()
    if text in _WORDS:
        return Numeral(_WORDS[text], _WORDS[text])
    if clock := _CLOCK.fullmatch(text):
        hour = int(clock[1]) % 12 + 12 * (clock[4] == "p") if clock[4] else int(clock[1])
        share = (3600 * hour + 60 * int(clock[2]) + float(clock[3] or 0)) / 86_400
        return Numeral(share, share, CLOCK_UNIT)
    if not (parts := _PARTS.fullmatch(text)):
        return None
    before, digits, after = parts.groups()
    sign, unit = 1, ""
    if before or after:
        sign = _SIGNS.get((_NOT_SIGN.sub("", before), _NOT_SIGN.sub("", after)), 0)
        prefix, suffix = _SIGN.sub("", before), _SIGN.sub("", after)
        unit = prefix or suffix
        if not sign or (prefix and (suffix or not _CURRENCY.fullmatch(prefix))):
            return None
    return _numeral(digits, sign, unit)


def _numeral(digits: str, sign: int, unit: str) -> Numeral | None:
    point = sign * float(digits.translate(_BARE_POINT)) if _WITH_POINT.fullmatch(digits) else None
    comma = sign * float(digits.translate(_BARE_COMMA)) if _WITH_COMMA.fullmatch(digits) else None
    return None if point is None and comma is None else Numeral(point, comma, unit)


def parse_number(text: str) -> Numeral | None:
    """As `parse_numeral`, for a cell that must be a number on its own."""
    numeral = parse_numeral(text)
    return numeral if numeral and numeral.is_number else None


def parse_bound(text: str) -> Numeral | None:
    """The number in <5, >=200 or 65+."""
    match = _BOUND.fullmatch(tidy(text))
    return parse_numeral(match[1] or match[2]) if match else None


def mark_votes(counts: Mapping[str, int]) -> Votes:
    """On the decimal mark."""
    votes = Votes()
    for text, count in counts.items():
        if ("." in text or "," in text) and (numeral := parse_numeral(text)):
            if numeral.ambiguous:
                votes.unclear[text] += count
            elif numeral.mark and re.search(r"[.,]\d", text):
                votes.telling[numeral.mark] += count
    return votes


def mark_beside_thousands(counts: Mapping[str, int], votes: Votes) -> str | None:
    """The decimal mark, if numbers such as 950 show those such as 12.500 to be whole too.

    With three decimals, 950 would be 950.000; or else 12.500 would be 12.5.
    """
    hundreds = [text for text in counts if re.fullmatch(r"\D*[1-9]\d\d[^\d.,]*", text)]
    has_decimals = votes.telling.total() > votes.unclear.total() / 50
    # A code such as 999 is written bare among decimals too, but it repeats.
    are_amounts = len(hundreds) >= max(2, min(5, sum(counts[text] for text in hundreds) / 2))
    if not are_amounts or len(votes.unclear) < 10 or has_decimals:
        return None
    return "." if "," in votes.unclear.most_common(1)[0][0] else ","


def doubtful_mark(column: str, text: str) -> CsoptError:
    return CsoptError(
        f"In column {column!r}, {text!r} could have a decimal mark or a thousands separator. "
        "Write the column in one way, or set dataset.decimal=comma or dataset.decimal=point."
    )


def plain_numbers(texts: pa.Array | pa.ChunkedArray, decimal: str | None) -> Array | None:
    """The fast path: all the values if every cell is empty or a bare number, else None.

    With the empty text for a mark, only whole numbers are taken.
    """
    if decimal in ("", ",") and pc.any(pc.match_substring(texts, ".")).as_py():
        return None
    if decimal == ",":
        texts = pc.replace_substring(texts, ",", ".")
    try:
        # A failing cast is slow, so a few cells go first.
        texts[:8].cast(pa.float64())
        return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
