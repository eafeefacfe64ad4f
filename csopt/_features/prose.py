"""Prose as the score of a linear model on its character n-grams, which any script has."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import scipy

from csopt._features.formulas import PROSE
from csopt._features.lookups import scored_classes
from csopt._graph.nodes import Node, concat
from csopt._graph.tables import Columns
from csopt.protocols import Array, Feature, FeatureRequest

# The hashing is part of the model format.
_LONGEST_GRAM = 4
_BITS = 19
_MIXER = np.uint32(0x9E3779B1)

_BLOCK_CHARACTERS = 100_000
_LENGTHS = (200, 4_000)
_READ_A_SECOND = 4_000_000
_LEARNT_A_SECOND = 600_000
_PENALTY = 0.5


@dataclass(frozen=True, eq=False)
class NgramScore:
    column: str
    length: int
    """Only so many characters of a text are read."""
    grams: Array
    """The hashes of the n-grams that enough training texts had."""
    rarity: Array
    slopes: Array

    _stored_kind: ClassVar[str] = "wording"

    @property
    def features(self) -> list[Feature]:
        return [Feature(f"wording of {self.column}", (self.column,))] * self.slopes.shape[1]

    @classmethod
    def fit(cls, column: str, request: FeatureRequest, seconds: float) -> tuple[Self, Array]:
        """Given few `seconds`, it reads the start of each text and learns from a sample."""
        texts, labels, weights = request.rows[column].fillna(""), request.labels, request.weights
        length = int(np.clip(seconds * _READ_A_SECOND / len(texts), *_LENGTHS))
        classes = scored_classes(request.n_classes, labels)
        characters = texts.str.len().clip(upper=length).sum() * len(classes) ** 0.5
        counts = np.bincount(labels)
        # A rare class is thinned last.
        share = seconds * _LEARNT_A_SECOND / (characters + 1)
        chance = np.clip(share * len(labels) / np.count_nonzero(counts) / counts[labels], share, 1)
        taught = (np.random.default_rng(request.seed).random(len(texts)) < chance) & (weights > 0)
        present = scipy.sparse.vstack([*_grams(texts[taught], length)], format="csr")
        seen = np.bincount(present.indices, minlength=2**_BITS)
        grams = np.flatnonzero(seen >= max(request.min_text_rows, 2)).astype(np.int32)
        rarity = (np.log(taught.sum() / seen[grams]) + 1).astype(np.float32)
        wording = cls(column, length, grams, rarity, np.empty((0, 0)))
        matrix, places = wording._weighed(present), taught.cumsum() - 1

        def learnt(rows: Array) -> Any:
            rows = rows[taught[rows]]
            slopes = _slopes(matrix[places[rows]], labels[rows], weights[rows], classes)
            return replace(wording, slopes=slopes)

        scores = np.empty((len(texts), len(classes)), dtype=np.float32)
        for known, held in request.splits:
            model, hashed, fresh = learnt(known), held[taught[held]], held[~taught[held]]
            scores[hashed] = matrix[places[hashed]] @ model.slopes
            scores[fresh] = model.transform(texts.iloc[fresh].to_frame())
        return learnt(np.arange(len(texts))), scores

    def transform(self, rows: pd.DataFrame) -> Array:
        blocks = _grams(rows[self.column].fillna(""), self.length)
        return np.concatenate([self._weighed(block) @ self.slopes for block in blocks])

    def _weighed(self, present: Any) -> Any:
        """Each known n-gram by its rarity, in rows of length 1."""
        matrix = present[:, self.grams]
        matrix.data = self.rarity[matrix.indices]
        norms = np.sqrt(matrix.power(2) @ np.ones(matrix.shape[1], dtype=np.float32))
        matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
        return matrix


def prose_graph(scores: Sequence[NgramScore], columns: Columns) -> Node:
    sources = [[each.sources for each in one.features] for one in scores]
    return concat(
        [columns.opaque(PROSE, x.transform, s) for x, s in zip(scores, sources, strict=True)]
    )


def _grams(texts: pd.Series, length: int) -> Iterator[Any]:
    """Which hashed n-grams each text has, a block of texts at a time."""
    # The padding keeps an n-gram from reaching into the next text.
    # pandas 2 would drop it from a string that is added to a Series.
    padding = "\0" * (_LONGEST_GRAM - 1)
    padded = np.array([f" {text[:length]} {padding}" for text in texts.tolist()], dtype=object)
    ends = np.cumsum([len(text) for text in padded], dtype=np.int64)
    cuts = np.flatnonzero(np.diff(ends // _BLOCK_CHARACTERS)) + 1
    for block in np.split(padded, cuts):
        points = np.frombuffer("".join(block).encode("utf-32-le", "replace"), dtype="<u4")
        starts = np.flatnonzero(points)
        state = np.zeros(len(starts), dtype=np.uint32)
        hashes = np.empty((len(starts), _LONGEST_GRAM), dtype=np.uint32)
        for offset in range(_LONGEST_GRAM):
            state = (state + points[starts + offset]) * _MIXER
            state ^= state >> 15
            hashes[:, offset] = state * _MIXER >> (32 - _BITS)
        edges = starts.searchsorted(np.cumsum([0, *map(len, block)]))
        # One sort of (text, hash) is several times faster than SciPy's sort of each row.
        owners = np.repeat(np.arange(len(block), dtype=np.int64) << _BITS, np.diff(edges))
        cells = np.sort(owners[:, None] | hashes, axis=None)
        cells = cells[np.diff(cells, prepend=-1) > 0]
        edges = cells.searchsorted(np.arange(len(block) + 1) << _BITS)
        parts = (np.ones(len(cells), dtype=bool), cells & (2**_BITS - 1), edges)
        yield scipy.sparse.csr_matrix(parts, shape=(len(block), 2**_BITS))


def _slopes(matrix: Any, labels: Array, weights: Array, classes: Array) -> Array:
    # Only training needs scikit-learn, whose import takes a second.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    slopes = np.zeros((matrix.shape[1], len(classes)), dtype=np.float32)
    labels = np.where(np.isin(labels, classes), labels, -1)
    if matrix.shape[1] and len(seen := np.unique(labels)) > 1:
        svm = LinearSVC(C=_PENALTY, dual=True, tol=0.1, max_iter=8, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            found = svm.fit(matrix, labels, weights).coef_
        found = found if len(seen) > 2 else np.vstack([-found, found])
        slopes[:, np.isin(classes, seen)] = found[seen >= 0].T
    return slopes
