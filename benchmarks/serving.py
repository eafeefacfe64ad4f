"""What it takes to serve the default model of each business table, on one thread.

    python benchmarks/serving.py DATA_DIR RUNS_DIR [--against PYTHON]

It trains the default model of each table into RUNS_DIR, unless it is there, and measures it on
test rows. With --against, that Python's csopt trains, and its time to
decide is set beside this one's.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

# The numerical libraries read these once, when they load.
os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS")})

import numpy as np
import pandas as pd
from business_tables import TABLES, load

import csopt

ROWS = 5_000


def seconds(call: Callable[[int], Any], repeats: int) -> float:
    call(0)
    times = []
    for repeat in range(repeats):
        start = time.process_time()
        call(repeat)
        times.append(time.process_time() - start)
    return float(np.median(times))


def trained(name: str, options: argparse.Namespace) -> Path:
    table, run, split = TABLES[name], options.runs / name, load(name, options.data, 0)
    if not run.exists():
        path = options.runs / f"{name}.train.parquet"
        split.train.assign(target=split.train_labels).to_parquet(path)
        split.test[:ROWS].to_parquet(options.runs / f"{name}.test.parquet")
        costs = [f"costs.{cell}='{getattr(table, cell)}'" for cell in ("fn", "fp", "tp")]
        if len(table.classes) > 2:
            costs = [f"costs.matrix={split.train_costs.tolist()}"]
        words = [f"dataset.path={path}", "search.timeout=20", "tracking=off", f"output={run}"]
        command = [options.against or sys.executable, "-m", "csopt", "run", *words, *costs]
        subprocess.run(command, check=True, capture_output=True)
    return run


def rows_of(run: Path) -> pd.DataFrame:
    return pd.read_parquet(run.with_suffix(".test.parquet"))


def in_python(run: Path) -> list[float]:
    """The time for one row, and for all."""
    model, rows = csopt.load(run), rows_of(run)

    def alone(at: int) -> None:
        try:
            model.decide(rows[at : at + 1])
        except csopt.CsoptError:  # Release 0.2 refuses a code among numbers.
            alone(at + 1)

    return [seconds(alone, 50), seconds(lambda _: model.decide(rows), 5)]


def in_onnxruntime(run: Path) -> list[str]:
    import onnxruntime

    model, rows = csopt.load(run), rows_of(run)
    try:
        written = model.export(format="onnx")
    except csopt.CsoptError:
        return ["refused", "", ""]
    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session, inputs = onnxruntime.InferenceSession(written, settings), {}
    for each in session.get_inputs():
        cells, is_text = rows[each.name], each.type == "tensor(string)"
        cells = cells.fillna("").astype(str) if is_text else pd.to_numeric(cells, errors="coerce")
        inputs[each.name] = cells.to_numpy(object if is_text else float)[:, None]
    agreement = np.mean(session.run(None, inputs)[0] == model.predict(rows))
    single = [{name: cells[at : at + 1] for name, cells in inputs.items()} for at in range(200)]
    one_row = seconds(lambda at: session.run(None, single[at]), len(single))
    return [f"{agreement:.2%}", f"{len(written) / 1e6:.1f} MB", f"{1e3 * one_row:.1f} ms"]


def one_booster(run: Path) -> csopt.DecisionModel:
    X = pd.read_parquet(run.with_suffix(".train.parquet"))
    return csopt.CostSensitiveClassifier(backend="xgboost").fit(X, X.pop("target")).model_


def with_reasons(model: csopt.DecisionModel, rows: pd.DataFrame) -> str:
    plain, explained = (seconds(lambda _, n=n: model.decide(rows, reasons=n), 2) for n in (0, 3))
    return f"{explained / plain:.0f}"


def against(run: Path, python: str) -> list[str]:
    """The two take turns, and each one's better turn counts."""
    commands = [[each, __file__, "--time", str(run)] for each in (sys.executable, python)] * 2
    times = np.reshape([json.loads(subprocess.check_output(each)) for each in commands], (2, 2, 2))
    ours, theirs = times.min(axis=0)
    return [f"{ratio:.2f}" for ratio in ours / theirs]


def main() -> None:
    warnings.simplefilter("ignore", csopt.CsoptWarning)
    if sys.argv[1:2] == ["--time"]:
        return print(json.dumps(in_python(Path(sys.argv[2]))))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--against", metavar="PYTHON")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=[*TABLES], metavar="T")
    options = parser.parse_args()
    options.runs.mkdir(parents=True, exist_ok=True)
    heads = ["ONNX agrees", "Its size", "One row in onnxruntime", "One row in Python"]
    heads += ["Reasons, blend", "Reasons, booster"]
    heads = ["One row", "A batch"] if options.against else heads
    print("| Table |", " | ".join(heads), "|\n| --- |" + " ---: |" * len(heads))
    for name in options.tables:
        run = trained(name, options)
        if options.against:
            cells = against(run, options.against)
        else:
            cells = [*in_onnxruntime(run), f"{1e3 * in_python(run)[0]:.0f} ms"]
            cells += [with_reasons(x, rows_of(run)) for x in (csopt.load(run), one_booster(run))]
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)
    return None


if __name__ == "__main__":
    main()
