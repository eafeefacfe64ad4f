"""A toy fit of the built-in backends, made before the search and its clock start."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from csopt._base.errors import CsoptError
from csopt._base.math.costs import zero_one
from csopt._data.table.dataset import Dataset
from csopt._data.table.split import make_splits
from csopt._search.folds import Folds
from csopt._search.plan import Plan
from csopt._search.space import AUTO_BACKENDS, PLAIN, SearchSpace

_ROWS = 60


def warm_up(space: SearchSpace, like: Dataset, plan: Plan) -> None:
    """Have each backend check its params, and compile: seconds on a machine's first use."""
    noise = np.random.default_rng(0).normal(size=(_ROWS, 2)).astype(np.float32)
    features = sparse.csr_matrix(noise) if sparse.issparse(like.features) else pd.DataFrame(noise)
    n_classes = min(like.n_classes, 3)
    toy = Dataset(features, np.arange(_ROWS) % n_classes, zero_one(n_classes))
    folds = Folds(toy, make_splits(toy, 1, 1, 0), Plan(plan.backend))
    built_in = (*AUTO_BACKENDS, "svm", "scorecard")
    kinds = {(c.backend, c.loss): c for c in space.planned if c.backend in built_in}
    for candidate in kinds.values():
        try:
            folds.fit(replace(candidate, features=PLAIN), 0, deadline=0.0)
        except CsoptError:
            raise
        except Exception:  # noqa: BLE001
            # The trial will fail in the same way, and be recorded with its reason.
            continue
