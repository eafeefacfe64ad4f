"""What the final model and its baselines would say of rows whose key they had never seen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from csopt._base.matrices import take_rows
from csopt._base.records import Candidate
from csopt._data.table.dataset import Dataset
from csopt._data.table.split import Splits
from csopt._decide.goals.goal import Reweighting
from csopt._model.predictor import Predictor
from csopt._search.folds import Folds
from csopt._search.search import Search
from csopt.protocols import Array, Params

Refit = tuple[Candidate, Params, Reweighting]
"""How to train one component of a predictor again."""

_PARTS, _MOST_COMPONENTS, _MOST_ROWS = 4, 3, 100_000


def with_new_keys(
    search: Search,
    predictors: Mapping[str, tuple[Predictor, Sequence[Refit]]],
    train_keys: Array,
    test_keys: Array,
    features: object,
    lesson_of: Callable[[Dataset], Dataset] | None,
) -> dict[str, Array]:
    """Each predictor's probabilities for the test's `features`, with no key known.

    The keys are dealt into parts. Each part's test rows are scored by a refit on the other parts,
    under the predictor's own calibration, since that is what a new key will meet.
    """
    data = search.folds.data
    part_of = _dealt(train_keys, data.labels, test_keys.max() + 1, search.plan.seed)
    is_known = np.isin(test_keys, train_keys)
    distinct = {id(predictor): (predictor, recipes) for predictor, recipes in predictors.values()}
    proba = {key: predictor.proba(features) for key, (predictor, _) in distinct.items()}
    for part in np.unique(part_of[test_keys[is_known]]):
        held = np.flatnonzero(is_known & (part_of[test_keys] == part))
        others = np.flatnonzero(part_of[train_keys] != part)
        others = others[:: len(others) // _MOST_ROWS + 1]
        everything = np.arange(len(others))
        folds = Folds(data.take(others), Splits([(everything, everything)], ""), search.plan)
        folds.surcharge = search.folds.surcharge
        folds.lessons = {None: lesson_of(folds.data)} if lesson_of else {}
        for key, (predictor, recipes) in distinct.items():
            refitted = _refitted(predictor, recipes, folds, search.n_threads)
            proba[key][held] = refitted.proba(take_rows(features, held))
    return {name: proba[id(predictor)] for name, (predictor, _) in predictors.items()}


def _dealt(keys: Array, labels: Array, n_keys: int, seed: int) -> Array:
    """Each key's part. With uneven classes, a refit would lean away from the part left out."""
    sizes = np.bincount(keys, minlength=n_keys)
    mean_label = np.bincount(keys, labels, n_keys) / sizes.clip(1)
    chance = np.random.default_rng([seed, 5]).random(len(sizes))
    return np.argsort(np.lexsort((chance, sizes, mean_label))) % _PARTS


def _refitted(
    predictor: Predictor, recipes: Sequence[Refit], folds: Folds, n_threads: int
) -> Predictor:
    """The leading components stand in for a whole blend."""
    leading, components = np.argsort(-predictor.shares)[:_MOST_COMPONENTS], []
    for at in leading:
        component = predictor.components[at]
        member = folds.refit(*recipes[at], n_threads=n_threads)
        member = replace(member, offset=component.members[0].offset)
        components.append(replace(component, members=(member,)))
    shares = predictor.shares[leading] * predictor.shares.sum() / predictor.shares[leading].sum()
    return replace(predictor, components=tuple(components), shares=shares)
