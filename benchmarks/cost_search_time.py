"""Measure the share of a run that the search over costs takes, at 100,000 rows and 10 classes.

python benchmarks/cost_search_time.py [KEY=VALUE ...]
"""

import sys
import tempfile
import time
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

import csopt
from csopt._decide.goals import metric
from csopt._decide.goals.over_costs import search_costs


def main() -> None:
    shares = 1 / np.arange(1, 11)
    X, y = make_classification(
        100_000, 20, n_informative=10, n_classes=10, weights=shares / shares.sum(), random_state=0
    )
    spent = []

    def timed(*arguments: object) -> object:
        started = time.perf_counter()
        found = search_costs(*arguments)
        spent.append(time.perf_counter() - started)
        return found

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(metric, "search_costs", timed):
        usual = ["task=metric", "search.timeout=20", "tracking=off", f"output={folder}/run"]
        frame = pd.DataFrame(X).add_prefix("x").assign(target=y)
        search = csopt.run([*usual, *sys.argv[1:]], data=frame)["search"]
    print(
        f"{len(spent)} searches over costs took {sum(spent):.2f} s of the "
        f"{search['seconds']:.1f} s of {search['n_trials']} trials and the final fit: "
        f"{sum(spent) / search['seconds']:.1%}."
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
