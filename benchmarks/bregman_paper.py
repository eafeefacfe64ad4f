"""Tables 2 to 4 of Santos-Rodríguez et al. (2009), rerun beside the printed values.

    python benchmarks/bregman_paper.py DATA_DIR [--repeats 10]

Each repeat is a 10-fold cross-validation under ten random cost matrices; the paper made ten
repeats. The step size and R are chosen on a third of each training part, never on a test fold.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from csopt._base.math.costs import best_constant, cheapest, paid, zero_one
from csopt._base.math.link import softmax
from csopt._base.math.losses import Bregman, CrossEntropy
from csopt._learners.network import PAPER, Network
from csopt.protocols import FitRequest, Loss, Rows

FILES = {"German": "german_numeric", "Heart": "heart"}
PRINTED = {
    ("German", "Bregman"): ("0.232", "43.2"),
    ("German", "Cross-entropy"): ("0.247", "57.9"),
    ("German", "Oversampling"): ("0.244", "45.9"),
    ("German", "Threshold moving"): ("0.253", "47.7"),
    ("Heart", "Bregman"): ("0.144", "9.1"),
    ("Heart", "Cross-entropy"): ("0.187", "12.1"),
    ("Heart", "Oversampling"): ("0.193", "11.7"),
    ("Heart", "Threshold moving"): ("0.226", "12.3"),
}
PRINTED_TABLE_4 = {
    (1000, "Cross-entropy"): ("0.217", "0.247"),
    (1000, "Bregman"): ("0.186", "0.232"),
    (667, "Cross-entropy"): ("0.207", "0.262"),
    (667, "Bregman"): ("0.192", "0.211"),
    (333, "Cross-entropy"): ("0.223", "0.269"),
    (333, "Bregman"): ("0.221", "0.240"),
}
LOSSES = {"Cross-entropy": [CrossEntropy()], "Bregman": [Bregman(R) for R in (4.0, 16.0, 64.0)]}
LEARNING_RATES = (0.03, 0.15)
EPOCHS = 25
MOST_LIKELY = zero_one(2)

Scorer = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Fold:
    train: Rows
    test: Rows
    seed: int

    def tuned(
        self, losses: Sequence[Loss], costs: np.ndarray, repeats: np.ndarray | None = None
    ) -> Scorer:
        """Probabilities from the setting whose cheapest decisions cost least on held-out rows.

        With `repeats`, each class is trained on that many times over, which stands in for
        the costs: the decision is then the most likely class.
        """
        features, labels = self.train.features, self.train.labels

        def trained(rows: np.ndarray, loss: Loss, rate: float) -> Scorer:
            weights = None if repeats is None else repeats[labels[rows]]
            params = {**Network.defaults, **PAPER, "learning_rate": rate, "epochs": EPOCHS}
            train = Rows(features[rows], labels[rows], costs, weights)
            model = Network().fit(FitRequest(train, loss, params, seed=self.seed)).model
            return lambda given: softmax(model.margins(given))

        def held_out_cost(setting: tuple[Loss, float]) -> float:
            proba = trained(inner, *setting)(features[held])
            decisions = cheapest(proba, costs if repeats is None else MOST_LIKELY)
            return paid(labels[held], decisions, costs).sum()

        rows = np.arange(len(labels))
        inner, held = train_test_split(
            rows, test_size=1 / 3, stratify=labels, random_state=self.seed
        )
        settings = [(loss, rate) for loss in losses for rate in LEARNING_RATES]
        return trained(rows, *min(settings, key=held_out_cost))


def folds(file: Path, repeats: int, n_rows: int | None = None) -> Iterator[Fold]:
    whole = pd.read_csv(file)
    for repeat in range(repeats):
        frame = whole.sample(n_rows or len(whole), random_state=repeat)
        labels = np.unique(frame.pop("target"), return_inverse=True)[1]
        for number, parts in enumerate(StratifiedKFold(10).split(frame, labels)):
            scaler = make_pipeline(SimpleImputer(), StandardScaler()).fit(frame.iloc[parts[0]])
            features = scaler.transform(frame).astype(np.float32)
            train, test = (Rows(features[part], labels[part], MOST_LIKELY) for part in parts)
            yield Fold(train, test, 10 * repeat + number)


def random_matrices() -> list[np.ndarray]:
    """One mistake costs 1 and the other from 1 to 10; each is the dear one in five matrices."""
    prices = np.random.RandomState(0).uniform(1, 10, 10)
    matrices = [np.array([[0, 1], [price, 0]]) for price in prices]
    return [matrix.T.copy() if number % 2 else matrix for number, matrix in enumerate(matrices)]


def decisions_by_method(fold: Fold, costs: np.ndarray, blind: np.ndarray) -> dict[str, np.ndarray]:
    """`blind` holds the test probabilities of the network that never saw the costs."""
    features, stakes = fold.test.features, costs.sum(axis=1)
    log = LOSSES["Cross-entropy"]
    return {
        "Bregman": cheapest(fold.tuned(LOSSES["Bregman"], costs)(features), costs),
        "Cross-entropy": blind.argmax(axis=1),
        "Oversampling": fold.tuned(log, costs, repeats=stakes)(features).argmax(axis=1),
        "Threshold moving": (blind * stakes).argmax(axis=1),
        "Cross-entropy, cheapest": cheapest(fold.tuned(log, costs)(features), costs),
        "Best constant": np.full(len(features), best_constant(fold.train.labels, costs)),
    }


def tables_2_and_3(data_dir: Path, repeats: int) -> None:
    print("| Data | Method | Error, paper | Error | Cost, paper | Cost | Cost above Bregman's |")
    print("| --- " * 7 + "|")
    for name, file in FILES.items():
        records = []
        for fold in folds(data_dir / f"{file}.csv.gz", repeats):
            labels = fold.test.labels
            blind = fold.tuned(LOSSES["Cross-entropy"], MOST_LIKELY)(fold.test.features)
            for matrix, costs in enumerate(random_matrices()):
                for method, decided in decisions_by_method(fold, costs, blind).items():
                    cost = paid(labels, decided, costs).sum()
                    records.append((method, matrix, (decided != labels).mean(), cost))
        results = pd.DataFrame(records, columns=["method", "matrix", "error", "cost"])
        means = results.groupby(["method", "matrix"]).mean()
        for method in results["method"].unique():
            error, cost = means.loc[method].mean()
            excess = means.loc[method, "cost"] - means.loc["Bregman", "cost"]
            versus = "" if method == "Bregman" else f"{excess.mean():+.1f} ± {excess.sem():.1f}"
            printed_error, printed_cost = PRINTED.get((name, method), ("", ""))
            cells = [
                name,
                method,
                printed_error,
                f"{error:.3f}",
                printed_cost,
                f"{cost:.1f}",
                versus,
            ]
            print("| " + " | ".join(cells) + " |", flush=True)


def table_4(data_dir: Path, repeats: int) -> None:
    print(
        "| Rows | Loss | Training error, paper | Training error | Test error, paper | Test error |"
    )
    print("| --- " * 6 + "|")
    for (n_rows, loss), printed in PRINTED_TABLE_4.items():
        errors = []
        for fold in folds(data_dir / f"{FILES['German']}.csv.gz", repeats, n_rows):
            proba = fold.tuned(LOSSES[loss], MOST_LIKELY)
            sides = fold.train, fold.test
            errors.append([(proba(s.features).argmax(axis=1) != s.labels).mean() for s in sides])
        train, test = np.mean(errors, axis=0)
        print(f"| {n_rows:,} | {loss} | {printed[0]} | {train:.3f} | {printed[1]} | {test:.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--repeats", type=int, default=1, help="the paper made 10")
    options = parser.parse_args()
    tables_2_and_3(options.data_dir, options.repeats)
    print()
    table_4(options.data_dir, options.repeats)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
