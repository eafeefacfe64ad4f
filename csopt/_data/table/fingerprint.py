"""A digest of typed rows, which is the same whatever file they were read from."""

import hashlib
import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from csopt._data.io.cells import name_key, value_key
from csopt._data.table.dataset import Dataset
from csopt._data.table.target import Target


def fingerprint(target: Target, *parts: Dataset | None) -> str:
    digest = hashlib.sha256(json.dumps([value_key(str(c)) for c in target.classes]).encode())
    given = [part for part in parts if part is not None]
    for data in given:
        per_row = data.costs if data.costs.ndim == 3 else None
        beside = (data.labels, per_row, data.weights, data.groups, data.times)
        for values in chain(_content(data.features, given[0].features), beside):
            if not isinstance(values, np.ndarray):
                digest.update(json.dumps(values).encode())
            elif values.dtype.kind == "f":
                # Adding 0 and rewriting NaN leaves each value one bit pattern.
                digest.update(np.where(np.isnan(values), np.nan, values + 0).tobytes())
            else:
                digest.update(values.astype("<i8").tobytes())
    return digest.hexdigest()[:32]


def _content(features: Any, first: Any) -> Iterator[object]:
    if not isinstance(features, pd.DataFrame):
        yield from (features.shape, features.indptr, features.indices, features.data)
        return
    for name, cells in features.items():
        yield name_key(name)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            # A later part's new prose counts as missing, as its new categories do.
            known = first[name].cat.categories
            yield from (
                known.tolist(),
                np.where(cells.array.codes < len(known), cells.array.codes, -1),
            )
        else:
            yield cells.to_numpy()
