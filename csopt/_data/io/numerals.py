"""Numbers as people write them: 1,234.5, 1.234,5, $(12), 7 %."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from csopt._data.io.cells import tidy
from csopt.protocols import Array

_LONGEST = 400
_PARTS = re.compile(r"(\D*?)([.,]?\d(?:[\d.,'’ ]*\d)?\.?(?:e[+-]?\d+)?)(\D*)", re.ASCII)
_CURRENCY = re.compile(
    r"(?:us|[acr]|ca|au|nz|hk)?\$|[¢£¥\u20a0-\u20c0]|kr\.?|zł|kč|rs\.?"
    r"|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|brl|sek|nok|dkk|pln"
)
_WORDS = {"true": 1.0, "false": 0.0, "∞": math.inf, "-∞": -math.inf} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_SIGNS = {("", ""): 1, ("+", ""): 1, ("-", ""): -1, ("", "-"): -1, ("(", ")"): -1}
_SIGN = re.compile(r"[-+() ]")
_NOT_SIGN = re.compile(r"[^-+()]")


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}'’ ]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    whole = rf"\d+|{grouped}" + (f"|{lakhs}" if thousands == "," else "")
    return re.compile(rf"(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?")


_WITH_POINT = _grammar(".", ","), str.maketrans("", "", ",'’ ")
_WITH_COMMA = _grammar(",", "."), str.maketrans(",", ".", ".'’ ")


class Numeral(NamedTuple):
    """A written number's value under each decimal mark; None where that mark cannot be meant."""

    point: float | None
    comma: float | None
    unit: str = ""

    @property
    def ambiguous(self) -> bool:
        return None not in (self.point, self.comma) and self.point != self.comma

    @property
    def is_money(self) -> bool:
        return bool(self.unit and _CURRENCY.fullmatch(self.unit))

    @property
    def is_number(self) -> bool:
        """False for "5more" or "12 kg", which are numbers only if a whole column agrees."""
        return self.unit in ("", "%") or self.is_money

    def value(self, decimal: str | None) -> float:
        value = self.comma if decimal == "," or self.point is None else self.point
        value = self.point if value is None else value
        assert value is not None
        return value / 100 if self.unit == "%" else value


def parse_numeral(text: str) -> Numeral | None:
    if len(text) > _LONGEST:
        return None
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
    text = tidy(text).lower()
    if text in _WORDS:
        return Numeral(_WORDS[text], _WORDS[text])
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
    point, comma = (
        sign * float(digits.translate(plain)) if grammar.fullmatch(digits) else None
        for grammar, plain in (_WITH_POINT, _WITH_COMMA)
    )
    return None if point is None and comma is None else Numeral(point, comma, unit)


def parse_number(text: str) -> Numeral | None:
    """As `parse_numeral`, for a cell that must be a number on its own."""
    numeral = parse_numeral(text)
    return numeral if numeral and numeral.is_number else None


def decimal_marks(numerals: Iterable[Numeral | None]) -> set[str]:
    """The decimal marks that some of these numerals cannot be read without."""
    return {
        "." if numeral.comma is None else ","
        for numeral in numerals
        if numeral and None in (numeral.point, numeral.comma)
    }


def plain_numbers(texts: pa.Array | pa.ChunkedArray, decimal: str | None) -> Array | None:
    """The fast path: all the values if every cell is empty or a bare number, else None."""
    if decimal == ",":
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    try:
        # A failing cast is slow, so a few cells go first.
        texts[:8].cast(pa.float64())
        return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
