"""What a column's cells were like in training, which tells what a doubtful one means later."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from csopt._data.io.cells import distinct
from csopt.protocols import Array

FEWEST_ROWS = 5
_DIGITS = re.compile(r"\d+(?:\.\d*[1-9]\d*)?")
LETTERED = re.compile(r"[A-Za-z]\d+(?:\.\d+)?")


@dataclass(frozen=True)
class Usual:
    marks: str = ""
    """What both 1,234 and 1.234 show: "thousands" or "decimals". Empty if the mark tells."""
    whole: bool = False
    """Whether the numbers were whole, and reached the thousands."""
    size: float = 0.0
    """Roughly the median; for percentages, the most that a fraction could be."""
    points_day_first: bool = True
    """Whether the day comes first in 01.02.2024, whatever it does in 01/02/2024."""

    @classmethod
    def of(cls, sizes: Array, grouped: bool, percent: bool) -> Self:
        """From the sorted sizes of the values other than 0."""
        largest, is_whole = sizes[-1], bool((sizes % 1 == 0).all())
        has_thousandths = not np.allclose(sizes, sizes.round(2), rtol=1e-6, atol=0)
        is_small = largest < (1000 if has_thousandths else 100) and not is_whole
        marks = "thousands" if is_whole and grouped else "decimals" if is_small else ""
        size = min(3 * largest, max(1, 1.2 * largest)) if percent else sizes[len(sizes) // 2]
        return cls(marks, is_whole and bool(largest >= 1000), rough(size))


def rough(value: float) -> float:
    return float(f"{value:.2g}")


def sampled(cells: pd.Series, most: int) -> Counter[str]:
    """The texts of filled cells from all over a column, with their counts."""
    if len(cells) > most:
        cells = cells.dropna()
        cells = cells.iloc[:: len(cells) // most + 1]
    codes, texts = distinct(cells)
    counts = Counter[str]()
    for text, count in zip(texts, np.bincount(codes, minlength=len(texts)).tolist(), strict=True):
        counts[text] += count
    return counts


def are_codes(counts: Mapping[str, int]) -> bool:
    """Whether spellings of one number, such as 250.1 and 250.10 or 7 and 07, are different things.

    Amounts from two sources come in both spellings too, but then nearly all of them do.
    """
    if sum(count >= FEWEST_ROWS for count in counts.values()) < 2:
        return False
    spellings = defaultdict(list)
    for text in sorted(filter(_DIGITS.fullmatch, counts), key=len):
        spellings[float(text) if len(text) < 16 else text].append(text)
    common = [texts for texts in spellings.values() if counts[texts[0]] >= FEWEST_ROWS]
    twins = [texts for texts in common if any(counts[text] >= FEWEST_ROWS for text in texts[1:])]
    if not twins:
        return False
    shapes = {_shape(texts[0]) for texts in twins}
    alike = [texts for texts in common if _shape(texts[0]) in shapes]
    doubled = sum(len(texts) > 1 for texts in alike)
    return doubled <= max(1, len(alike) / 2) or any(map(LETTERED.fullmatch, counts))


def _shape(text: str) -> str:
    """What decides whether a fixed format pads a number: its decimals, or else its digits."""
    return re.sub(r"\d", "0", text[max(text.find("."), 0) :])
