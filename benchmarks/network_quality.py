"""The `network` backend, untuned, beside scikit-learn's `MLPClassifier` at its best of six.

    python benchmarks/network_quality.py DATA_DIR [--seeds 3]

Both see the same encoded rows and take the cheapest decision. A fifth of the training rows
stops each of them early, and chooses the MLP's setting by log loss. Figures are on test rows.
"""

import argparse
import time
from copy import deepcopy
from itertools import product

import numpy as np
import pandas as pd
import tasks
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from csopt._base.math.link import softmax
from csopt._base.math.losses import CrossEntropy
from csopt._base.math.smoothing import log_loss
from csopt._features.encoder import Encoder
from csopt._learners.network import Network
from csopt.protocols import FitRequest, Problem, Rows

NAMES = ["ijcnn1", "satimage", "pageblocks", "segment", "car", "vehicle"]
MLP_SETTINGS = list(product([(128,), (64, 64)], [1e-4, 1e-2, 1e-1]))
MLP_EPOCHS, MLP_PATIENCE = 300, 15


def encoded(split: tasks.Split) -> list[Rows]:
    """Training, validation and test rows."""
    frame = pd.concat([split.train, split.test], ignore_index=True)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    labels = np.concatenate([split.train_labels, split.test_labels])
    parts = np.split(np.arange(len(frame)), [round(0.8 * len(split.train)), len(split.train)])
    encoder, _ = Encoder.fit_transform(Network.encoding, frame, parts[0], labels[parts[0]])
    return [Rows(encoder.transform(frame, part), labels[part], split.train_costs) for part in parts]


def network(train: Rows, valid: Rows, test: Rows, seed: int) -> np.ndarray:
    start = Network().starts(Problem("cost", *train.features.shape, train.n_classes))[0]
    request = FitRequest(train, CrossEntropy(), {**Network.defaults, **start}, valid, seed)
    return softmax(Network().fit(request).model.margins(test.features))


def tuned_mlp(train: Rows, valid: Rows, test: Rows, seed: int) -> np.ndarray:
    bests = []
    for widths, alpha in MLP_SETTINGS:
        random = np.random.RandomState(seed)
        mlp = MLPClassifier(widths, alpha=alpha, learning_rate_init=0.003, random_state=random)
        # Its own early stopping follows accuracy, which gives worse probabilities.
        best, best_epoch = (np.inf, mlp), 0
        for epoch in range(MLP_EPOCHS):
            mlp.partial_fit(train.features, train.labels, classes=np.arange(train.n_classes))
            value = log_loss(mlp.predict_proba(valid.features).clip(1e-12), valid.labels, None)
            if value < best[0]:
                best, best_epoch = (value, deepcopy(mlp)), epoch
            elif epoch - best_epoch >= MLP_PATIENCE:
                break
        bests.append(best)
    return min(bests, key=lambda best: best[0])[1].predict_proba(test.features).clip(1e-12)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_dir")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    network(*encoded(tasks.load("vehicle", options.data_dir, 0)), seed=0)  # Compiles.
    print("| Data | Cost | Cost, MLP | Log loss | Log loss, MLP | CPU seconds | CPU seconds, MLP |")
    print("| --- " * 7 + "|")
    for name in NAMES:
        figures = np.zeros((3, 2))
        for seed in range(options.seeds):
            train, valid, test = encoded(tasks.load(name, options.data_dir, seed))
            for column, learner in enumerate([network, tuned_mlp]):
                start = time.process_time()
                proba = learner(train, valid, test, seed)
                seconds = time.process_time() - start
                cost = tasks.paid(test.labels, tasks.cheapest(proba, test.costs), test.costs).mean()
                figures[:, column] += cost, log_loss(proba, test.labels, None), seconds
        cells = map("{:.{}f}".format, figures.ravel() / options.seeds, [3, 3, 3, 3, 1, 1])
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
