"""A predictor's log-odds, split among the input columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from csopt._base.errors import CsoptError
from csopt._base.math.pooling import pool
from csopt._base.math.secants import shares_of_change, through_calibrator, through_log_odds
from csopt._data.table.dataset import take_rows
from csopt._model.predictor import Member, Predictor
from csopt._model.wrapped import WRAPPED
from csopt.protocols import Array

_ENCODED_VALUES = 2**23
_VALUES_AT_ONCE = 2**19
_SPARSE_ROWS = 4_096
# Boosters sum their margins in float32, and their contributions in another order.
_LARGEST_ROUNDING = 1e-4


def check_explains(predictor: Predictor) -> None:
    for member in predictor.members:
        if not hasattr(member.model, "contributions"):
            what = (
                "A wrapped estimator"
                if member.backend == WRAPPED
                else f"The backend {member.backend}"
            )
            raise CsoptError(
                f"{what} does not say what each column contributes, so this model gives no "
                "reasons. Train with built-in backends, or with plugins that have `contributions`."
            )


class Attribution:
    """Each member's contributions, weighed by its part in the change from the reference row."""

    def __init__(self, predictor: Predictor, like: Any) -> None:
        """`like` holds any number of rows of the features."""
        check_explains(predictor)
        self._predictor, self._width = predictor, like.shape[1]
        is_sparse = sparse.issparse(like)
        blank = (
            sparse.csr_matrix((1, self._width), dtype=like.dtype)
            if is_sparse
            else like[:0].reindex([0])
        )
        self._members = [_Explained(member, blank) for member in predictor.members]
        widths = self._width + sum(member.width for member in self._members)
        self._block = (
            _SPARSE_ROWS if is_sparse else int(np.clip(_ENCODED_VALUES // widths, 256, 2**15))
        )
        self.usual = self._forward([member.base[:, None] for member in self._members])[-1][:, 0]
        """The class probabilities of the reference."""

    def blocks(self, features: Any, favoured: Array) -> Iterator[Any]:
        """For one run of rows after another, each column's part in the log-odds of the classes
        that are `favoured`, (n, J). Sparse features give sparse matrices.
        """
        for start in range(0, max(features.shape[0], 1), self._block):
            rows = slice(start, start + self._block)
            yield self._of(take_rows(features, rows), favoured[rows])

    def _of(self, features: Any, favoured: Array) -> Any:
        if not len(favoured):
            return np.empty((0, self._width))
        encoded = [each.member.encoder.transform(features) for each in self._members]
        margins = [each.margins(rows) for each, rows in zip(self._members, encoded, strict=True)]
        change, pulls = self._backward(margins, np.vstack([favoured[:1], favoured]).T.copy())
        total: Any = 0
        for each, rows, pull in zip(self._members, encoded, pulls, strict=True):
            part = each.weighed(rows, pull[:, 1:].T)
            total = total + (
                part.toarray() if sparse.issparse(part) > sparse.issparse(features) else part
            )
        if not sparse.issparse(total):
            sizes = np.abs(total)
            rounding = (change[1:] - total.sum(axis=1)).clip(-_LARGEST_ROUNDING, _LARGEST_ROUNDING)
            sizes *= (rounding / (sizes.sum(axis=1) + 1e-12))[:, None]
            total += sizes
        return total

    def _forward(self, margins: list[Array]) -> tuple[list[Array], Array, Array]:
        """As `Predictor.proba`: each component's members' probabilities, the pool, the result."""
        predictor, remaining = self._predictor, iter(margins)
        each = [
            np.array([part.calibrator.proba(next(remaining).T).T for _ in part.members])
            for part in predictor.components
        ]
        pooled = pool([proba.mean(axis=0) for proba in each], predictor.shares)
        return each, pooled, predictor.calibrator.proba(pooled.T).T

    def _backward(self, margins: list[Array], favoured: Array) -> tuple[Array, list[Array]]:
        """The change in the log-odds, and its pull on each member's margins."""
        predictor, pulls = self._predictor, []
        each, pooled, proba = self._forward(margins)
        change, pull = through_log_odds(np.log(proba), favoured)
        pull = through_calibrator(pull, predictor.calibrator, pooled)
        remaining = iter(margins)
        for part, share, logs in zip(
            predictor.components, predictor.shares, map(np.log, each), strict=True
        ):
            pulls += [
                through_calibrator(share * weight * pull, part.calibrator, next(remaining))
                for weight in shares_of_change(logs, logs[..., :1])
            ]
        return change, pulls


class _Explained:
    """A member, with its reference and the way back from its encoded columns."""

    def __init__(self, member: Member, blank: Any) -> None:
        encoded = member.encoder.transform(blank)
        self.member, self._model = member, member.model
        self._contributions = member.model.contributions  # type: ignore[attr-defined]
        self.base = self._contributions(encoded)[1] + member.offset
        self.width = min(encoded.shape[1], 512) if sparse.issparse(encoded) else encoded.shape[1]
        self._inputs = _shares_of_inputs(member, encoded.shape[1], blank.shape[1])

    def margins(self, encoded: Any) -> Array:
        """(J, 1 + n), with the reference first."""
        return np.vstack([self.base, self._model.margins(encoded) + self.member.offset]).T.copy()

    def weighed(self, encoded: Any, pull: Array) -> Any:
        """Its contributions to the margins times `pull`, (n, J), by input column."""
        n_rows, n_classes = pull.shape
        if sparse.issparse(encoded):
            found = sparse.coo_array(self._contributions(encoded)[0].reshape(n_rows, -1))
            columns, classes = np.divmod(found.col, n_classes)
            values = found.data * pull[found.row, classes]
            by_column = sparse.csr_array((values, (found.row, columns)), shape=encoded.shape)
        else:
            by_column = np.empty(encoded.shape)
            size = max(_VALUES_AT_ONCE // (self.width * n_classes), 16)
            for rows in (slice(start, start + size) for start in range(0, n_rows, size)):
                values = self._contributions(take_rows(encoded, rows))[0]
                np.einsum("nfj,nj->nf", values, pull[rows], out=by_column[rows])
        return by_column if self._inputs is None else by_column @ self._inputs


def _shares_of_inputs(member: Member, n_encoded: int, n_inputs: int) -> Any:
    """(encoded, inputs); a column that is made from several is shared evenly among them."""
    sources = member.encoder.sources
    if sources is None or sources == [(at,) for at in range(n_inputs)]:
        return None
    shares = [(1 / len(made), row, at) for row, made in enumerate(sources) for at in made]
    values, *places = zip(*shares, strict=True)
    return sparse.csr_array((values, places), shape=(n_encoded, n_inputs))
