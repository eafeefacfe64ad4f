"""Real runtimes behind one call: a model and rows in, the columns of `csopt predict` out."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from postgres_server import postgres_server

TYPES = {"b": "boolean", "i": "bigint", "f": "float8", "M": "timestamp", "O": "text"}
TABLE = 'step_1"; DROP TABLE x; --'


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, name, connection):
        self.name, self.connection = name, connection

    def fill(self, rows, table=TABLE, types=None):
        singles = dict.fromkeys(rows.select_dtypes("float32"), "real")
        types = {name: TYPES[x.dtype.kind] for name, x in rows.items()} | singles | (types or {})
        columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in types.items())
        self.connection.execute("DROP TABLE IF EXISTS staging")
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
        self.connection.execute(f"CREATE TABLE staging ({columns})")
        values = [
            [str(cell) if isinstance(cell, pd.Timestamp) else cell for cell in row]
            for row in rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
        ]
        row = f"({', '.join(['%s' if self.name == 'postgres' else '?'] * rows.shape[1])})"
        if values:
            insert = f"INSERT INTO staging VALUES {', '.join([row] * len(values))}"
            self.connection.execute(insert, [cell for each in values for cell in each])
        self.connection.execute(f"ALTER TABLE staging RENAME TO {quoted(table)}")

    def query(self, text):
        cursor = self.connection.execute(text)
        return pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])

    def decide(self, model, rows, **options):
        self.fill(rows)
        return self.query(model.export(dialect=self.name, table=TABLE, columns=rows, **options))


class Onnx:
    name = "onnx"

    def __init__(self):
        self.onnx = pytest.importorskip("onnx", reason="needs the onnx extra")
        self.runtime = pytest.importorskip("onnxruntime", reason="needs the onnx extra")
        self.runtime.disable_telemetry_events()

    def run(self, written, rows, classes):
        self.onnx.checker.check_model(written, full_check=True)
        session, inputs = self.runtime.InferenceSession(written), {}
        for each in session.get_inputs():
            cells = rows[[each.name]]
            if each.type == "tensor(string)":
                inputs[each.name] = cells.astype(str).fillna("").to_numpy(object)
            else:
                inputs[each.name] = cells.to_numpy(float, na_value=np.nan)
        decision, proba = session.run(["decision", "probabilities"], inputs)
        return pd.DataFrame(proba, columns=[f"p_{c}" for c in classes]).assign(decision=decision)

    def decide(self, model, rows, **options):
        return self.run(model.export(format="onnx", columns=rows, **options), rows, model.classes)


@pytest.fixture(scope="session")
def sqlite():
    connection = sqlite3.connect(":memory:", isolation_level=None)
    yield Database("sqlite", connection)
    connection.close()


@pytest.fixture(scope="session")
def duckdb():
    library = pytest.importorskip("duckdb", reason="needs duckdb")
    config = {"threads": 1, "autoinstall_known_extensions": False}
    with library.connect(config=config) as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        yield Database("duckdb", connection)


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        import psycopg

        options = "-c jit=off -c TimeZone=Asia/Tokyo -c standard_conforming_strings=off"
        with psycopg.connect(
            server.url, autocommit=True, options=options, client_encoding="utf8"
        ) as connection:
            yield Database("postgres", connection)


@pytest.fixture(scope="session")
def onnx():
    return Onnx()


@pytest.fixture(params=["sqlite", "postgres", "duckdb"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sqlite", "postgres", "duckdb", "onnx"])
def runtime(request):
    return request.getfixturevalue(request.param)
