from runtimes import database, duckdb, onnx, postgres, runtime, sqlite  # noqa: F401
