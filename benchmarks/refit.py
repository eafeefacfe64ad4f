"""A refit beside a new search on the same rows: its share of the time, and its cost.

    python benchmarks/refit.py DATA_DIR FOLDER [--seed 0] [--tables NAME ...]

A default search on the first 2,000 training rows chooses the settings. Then all 3,000 go to
`csopt refit` and to a new default search, and both models decide the test rows. Times are CPU
seconds of the whole command on one core, after its imports. FOLDER keeps the runs, so the same
command resumes.
"""

import argparse
import contextlib
import io
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from business_tables import TABLES, load
from tasks import cheapest, paid

import csopt
from csopt._cli.main import main as command

OLD_ROWS, ALL_ROWS = 2_000, 3_000


def seconds_of(*words: object, output: Path) -> float:
    timing = output.with_suffix(".json")
    if not timing.exists():
        place = ["-o", str(output)] if words[0] == "refit" else [f"output={output}"]
        started = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            if command([*map(str, words), *place]):
                raise SystemExit(f"{output} failed")
        timing.write_text(json.dumps(time.process_time() - started))
    return float(json.loads(timing.read_text()))


def measure(name: str, data_dir: Path, folder: Path, seed: int) -> dict[str, float]:
    table, split = TABLES[name], load(name, data_dir, seed)
    rows = split.train.assign(label=split.train_labels).sample(frac=1, random_state=seed)
    folder.mkdir(parents=True, exist_ok=True)
    files = {"old": folder / "old.csv", "all": folder / "all.csv"}
    rows[:OLD_ROWS].to_csv(files["old"], index=False)
    rows[:ALL_ROWS].to_csv(files["all"], index=False)
    keys = [f"seed={seed}", "dataset.test_size=0", "tracking=off"]
    if len(table.classes) > 2:
        keys += [f"costs.matrix={table.costs(rows).tolist()}"]
    else:
        keys += ["dataset.positive=1"]
        keys += [f"costs.{key}={getattr(table, key)}" for key in ("fn", "fp", "tp")]
    seconds_of("run", f"dataset.path={files['old']}", *keys, output=folder / "old")
    figures = {
        "search seconds": seconds_of(
            "run", f"dataset.path={files['all']}", *keys, output=folder / "search"
        ),
        "refit seconds": seconds_of("refit", folder / "old", files["all"], output=folder / "refit"),
    }
    bills = {}
    for run in ("old", "search", "refit"):
        decisions = cheapest(csopt.load(folder / run).predict_proba(split.test), split.test_costs)
        bills[run] = paid(split.test_labels, decisions, split.test_costs)
        figures[f"{run} cost"] = float(bills[run].mean())
    return figures | {"error": float(pd.Series(bills["refit"] - bills["search"]).sem())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tables", nargs="+", default=list(TABLES))
    options = parser.parse_args()
    warnings.simplefilter("ignore", csopt.CsoptWarning)
    figures = {}
    for name in options.tables:
        folder = options.folder / f"{name}-{options.seed}"
        figures[name] = measure(name, options.data_dir, folder, options.seed)
        print(name, figures[name], flush=True)
    found = pd.DataFrame(figures).T
    ratios = pd.DataFrame(
        {
            "refit time": found["refit seconds"] / found["search seconds"],
            "refit cost": found["refit cost"] / found["search cost"],
            "old cost": found["old cost"] / found["search cost"],
        }
    )
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    ratios["standard error of refit cost"] = found["error"] / found["search cost"]
    print("Over those of the new search:", ratios.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
