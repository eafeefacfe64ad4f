"""Decisions without retraining, on simulated rows whose true posteriors are known.

python benchmarks/decisions.py floors     how often a floor holds, over many trained models
python benchmarks/decisions.py shares     how closely a share is kept on new rows
python benchmarks/decisions.py focus      the price of new costs, by the R of training
python benchmarks/decisions.py balance    the price of a new class balance
"""

import argparse
import warnings

import numpy as np
from scipy.special import expit

import csopt

COSTS = [[0, 1], [5, 0]]


def draw(n_rows, rng):
    """Rows whose log-odds are not linear in them, with their labels and true posteriors."""
    X = rng.normal(size=(n_rows, 4))
    posterior = expit(-2.4 + 1.6 * X[:, 0] + 0.9 * X[:, 1] ** 2 + 1.2 * X[:, 0] * X[:, 2])
    return X, (rng.random(n_rows) < posterior).astype(int), posterior


def true_cost(flagged, posterior, miss):
    return np.where(flagged, 1 - posterior, miss * posterior).mean()


def floors(repeats):
    """Each model is searched on its own 1,500 rows and judged on the true distribution."""
    X_new, _, posterior = draw(40_000, np.random.default_rng(0))
    asked = [(rate, confidence) for rate in ("recall", "precision") for confidence in (0, 0.95)]
    reached = {case: [] for case in asked}
    for seed in range(1, repeats + 1):
        X, y, _ = draw(1_500, np.random.default_rng(seed))
        search = csopt.CostSearchCV(backend="linear", n_trials=3, cv=5, random_state=seed)
        model = search.fit(X, y).model_
        for rate, confidence in asked:
            costs, floor = (None, 0.8) if rate == "recall" else (COSTS, 0.6)
            try:
                flagged = model.predict(
                    X_new, costs, confidence=confidence, **{f"min_{rate}": floor}
                )
            except csopt.CsoptError:
                continue
            whole = posterior.sum() if rate == "recall" else flagged.sum()
            reached[rate, confidence].append((posterior @ flagged / whole, floor))
    print("floor           confidence  refused  missed  mean reached")
    for (rate, confidence), found in reached.items():
        rates, floor = np.array(found).T
        print(
            f"{rate:9} {floor[0]:.1f}   {confidence:10}  {repeats - len(rates):7}  "
            f"{(rates < floor).sum():6}  {rates.mean():12.3f}"
        )


def shares(repeats):
    """Each model is searched on its own 2,000 rows, and gives a review to 5% of 40,000 new ones."""
    X_new, review = draw(40_000, np.random.default_rng(0))[0], [[0, 16, 1], [40, 0, 1]]
    error = np.sqrt(0.05 * 0.95 * (1 / 2_000 + 1 / len(X_new)))
    print(f"backend               mean share  deviation  over 2 sampling errors of {error:.4f}")
    for backend in ("linear", "xgboost", ["linear", "xgboost"]):
        given = []
        for seed in range(1, repeats + 1):
            X, y, _ = draw(2_000, np.random.default_rng(seed))
            search = csopt.CostSearchCV(
                review, backend=backend, n_trials=2, cv=5, decide={"share": 0.05}, random_state=seed
            )
            given.append(np.mean(search.fit(X, y).predict(X_new) == 2))
        n_off = np.count_nonzero(abs(np.array(given) - 0.05) > 2 * error)
        print(f"{backend!s:22} {np.mean(given):9.4f} {np.std(given):10.4f}  {n_off} of {repeats}")


def focus(repeats):
    """The true cost of a reused model over that of cross-entropy; * marks a warning."""
    X_new, _, posterior = draw(40_000, np.random.default_rng(0))
    misses, settings = (0.5, 1, 2, 3, 5, 8, 12, 25, 50), (None, 2, 8, 32, 128)
    paid, warned = np.zeros((2, len(settings), len(misses)))
    for seed in range(1, repeats + 1):
        X, y, _ = draw(5_000, np.random.default_rng(seed))
        for row, R in enumerate(settings):
            loss = {"R": R} if R else {"loss": "cross_entropy"}
            fitted = csopt.CostSensitiveClassifier(COSTS, backend="linear", cv=3, **loss).fit(X, y)
            for column, miss in enumerate(misses):
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always")
                    flagged = fitted.predict(X_new, [[0, 1], [miss, 0]])
                paid[row, column] += true_cost(flagged, posterior, miss)
                warned[row, column] = bool(caught)
    print("a miss costs" + "".join(f"{miss:7g} " for miss in misses))
    for R, ratios, marks in zip(settings[1:], paid[1:] / paid[0], warned[1:], strict=True):
        cells = (f"{x:7.2f}{'*' if mark else ' '}" for x, mark in zip(ratios, marks, strict=True))
        print(f"R = {R:<8}" + "".join(cells))


def balance(repeats):
    """The cost on 5,000 new rows with another share of positives, which was 0.28."""
    print("share  estimated  cost as trained  estimated  given")
    found = {share: [] for share in (0.05, 0.15, 0.6)}
    for seed in range(1, repeats + 1):
        rng = np.random.default_rng(seed)
        X, y, _ = draw(5_000, rng)
        model = csopt.CostSensitiveClassifier(COSTS, loss="cross_entropy", cv=3).fit(X, y).model_
        for share, rows in found.items():
            X, y, _ = draw(40_000, rng)
            counts = (round(5_000 * (1 - share)), round(5_000 * share))
            kept = np.concatenate([np.flatnonzero(y == at)[:n] for at, n in enumerate(counts)])
            tables = [model.decide(X[kept], priors=given) for given in (None, "estimate", share)]
            costs = [csopt.mean_cost(y[kept], table["decision"], COSTS) for table in tables]
            rows.append([tables[1].attrs["priors"][1], *costs])
    for share, rows in found.items():
        print("{:5.2f}  {:9.3f}  {:15.3f}  {:9.3f}  {:5.3f}".format(share, *np.mean(rows, axis=0)))


if __name__ == "__main__":
    warnings.simplefilter("ignore", csopt.CsoptWarning)
    usual = {floors: 100, shares: 20, focus: 3, balance: 3}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=[measure.__name__ for measure in usual])
    parser.add_argument("--repeats", type=int)
    arguments = parser.parse_args()
    measure = next(measure for measure in usual if measure.__name__ == arguments.what)
    measure(arguments.repeats or usual[measure])
