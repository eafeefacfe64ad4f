"""The share of a run on a million rows that slices and the summaries for monitoring take.

python benchmarks/evidence_time.py [KEY=VALUE ...]
"""

import cProfile
import pstats
import sys
import tempfile
import time

import numpy as np
import pandas as pd

import csopt

ROWS = 1_000_000
STEPS = {"slices": ("_slices",), "summaries": ("_profile", "answers_to")}


def main() -> None:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(ROWS, 20)).astype(np.float32)).add_prefix("x")
    table["region"] = rng.choice([f"region {number}" for number in range(12)], ROWS)
    table["y"] = table["x0"] + table["x1"] * table["x2"] + rng.logistic(size=ROWS) > 2
    keys = ["costs.fn=5", "report.by=[region,x0]", "search.n_trials=4", "tracking=off"]
    with tempfile.TemporaryDirectory() as folder:
        with cProfile.Profile() as profile:
            csopt.run([*keys, f"output={folder}", *sys.argv[1:]], data=table)
        started = time.perf_counter()
        csopt.load(folder).monitor(table)
        monitoring = time.perf_counter() - started
    found = pstats.Stats(profile).get_stats_profile()
    for name, functions in STEPS.items():
        seconds = sum(found.func_profiles[function].cumtime for function in functions)
        print(f"The {name} take {seconds:.1f} s of {found.total_tt:.0f} s.")
    print(f"Monitoring all the rows afterwards takes {monitoring:.1f} s.")


if __name__ == "__main__":
    main()
