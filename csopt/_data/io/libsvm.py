"""LIBSVM files, which stay sparse."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import scipy

from csopt._base.errors import CsoptError
from csopt._base.notes import shortened
from csopt._data.io.delimited import blocks_of_lines
from csopt._data.io.packed import open_text

LABEL = "label"

_PAIR = r"\d+:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_LINE = re.compile(rf"(?:[^\s:;|]+(?:\s+|$))?(?:qid:\d+\s*)?(?:{_PAIR}(?:\s+|$))*", re.I)
_HEADER = re.compile(r"(?=.*,)[^:]*[^\W\d][^:]*")


def looks_like_libsvm(head: list[str]) -> bool:
    lines = [line for line in map(_content, head[:20]) if line]
    paired = [line for line in lines if ":" in line and _LINE.fullmatch(line)]
    # Under a header, "3 12:30" is a table with a column of times.
    regular = bool(lines) and bool(_LINE.fullmatch(lines[0])) and not _HEADER.fullmatch(lines[0])
    return regular and 2 * len(paired) > sum(len(line.split()) > 1 for line in lines)


@dataclass(frozen=True)
class Libsvm:
    path: Path
    encoding: str

    def chunks(self) -> Iterator[tuple[Any, list[str]]]:
        """Rows whose columns are the file's own indices, and their labels as written."""
        from sklearn.datasets import load_svmlight_file

        with open_text(self.path, self.encoding) as text:
            for block in blocks_of_lines(text, self.path):
                rows = [_split(line) for line in map(_content, block.split("\n")) if line]
                # scikit-learn takes only numbers as labels, and no row without one.
                content = "".join(f"0 {pairs}\n" for _, pairs in rows).encode()
                try:
                    matrix, _ = load_svmlight_file(io.BytesIO(content), zero_based=True)
                except (ValueError, OverflowError) as error:
                    odd = next(
                        (pairs for _, pairs in rows if not _LINE.fullmatch(f"0 {pairs}")), ""
                    )
                    raise CsoptError(
                        f"Cannot read {self.path} as LIBSVM ({error}) {shortened(odd)}. A line "
                        "is a label and then index:value pairs, with the indices rising."
                    ) from None
                yield matrix, [label for label, _ in rows]

    def read(self) -> tuple[Any, pd.Series]:
        chunks = list(self.chunks())
        width = max(matrix.shape[1] for matrix, _ in chunks)
        for matrix, _ in chunks:
            matrix.resize(matrix.shape[0], width)
        labels = pd.Series([label for _, part in chunks for label in part], name=LABEL, dtype="str")
        return scipy.sparse.vstack([matrix for matrix, _ in chunks], format="csr"), labels


def _content(line: str) -> str:
    return line.partition("#")[0].strip()


def _split(line: str) -> tuple[str, str]:
    first, *rest = line.split(maxsplit=1)
    return ("", line) if ":" in first else (first, "".join(rest))
