"""An exported model beside csopt itself: its size, its agreement, and its time on one thread.

    python benchmarks/export_speed.py ROWS.csv RUN [RUN ...] [--rows N] [--postgres URL]

The rows go into a temporary table. Times include planning the query or loading the ONNX model.
"""

import argparse
import sqlite3
import time

import duckdb
import numpy as np
import onnxruntime
import pandas as pd

import csopt


def databases(rows, url):
    sqlite = sqlite3.connect(":memory:")
    rows.to_sql("export_rows", sqlite, index=False)
    duck = duckdb.connect(config={"threads": 1})
    duck.from_df(rows).create("export_rows")
    found = {"sqlite": sqlite, "duckdb": duck}
    if url:
        import psycopg

        postgres = found["postgres"] = psycopg.connect(url, options="-c jit=off")
        create = pd.io.sql.get_schema(rows, "export_rows").replace("REAL", "float8")
        postgres.execute(create.replace("CREATE", "CREATE TEMPORARY", 1))
        with postgres.cursor().copy("COPY export_rows FROM STDIN (FORMAT csv)") as copy:
            copy.write(rows.to_csv(index=False, header=False))
    return found


def in_database(connection, query):
    result = pd.DataFrame(connection.execute(query).fetchall())
    return result[0], result.iloc[:, 2:].to_numpy()


def in_onnxruntime(rows, written):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, inputs = onnxruntime.InferenceSession(written, options), {}
    for each in session.get_inputs():
        cells, is_text = rows[[each.name]], each.type == "tensor(string)"
        inputs[each.name] = (
            cells.astype(str).fillna("").to_numpy(object) if is_text else cells.to_numpy(float)
        )
    return session.run(None, inputs)


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--postgres", metavar="URL")
    options = parser.parse_args()
    onnxruntime.disable_telemetry_events()
    rows = pd.read_csv(options.path, nrows=options.rows)
    connections = databases(rows, options.postgres)
    for run in options.runs:
        model = csopt.load(run)
        model.decide(rows[:10])
        expected, own = timed(model.decide, rows)
        print(f"{run}: {len(rows):,} rows in {own:.3f} s")
        for name in (*connections, "onnx"):
            if name == "onnx":
                written = model.export(format="onnx")
                (decisions, proba), seconds = timed(in_onnxruntime, rows, written)
            else:
                written = model.export(dialect=name, table="export_rows")
                (decisions, proba), seconds = timed(in_database, connections[name], written)
            print(
                f"  {name:<9}{len(written) / 1000:8,.0f} kB {seconds / own:7.1f} times the time, "
                f"{np.sum(decisions != expected['decision'])} other decisions, probabilities "
                f"within {abs(proba - expected.iloc[:, 2:].to_numpy()).max():.0e}"
            )


if __name__ == "__main__":
    main()
