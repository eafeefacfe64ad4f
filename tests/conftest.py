import os
import sys
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, settings
from runtimes import database, duckdb, onnx, postgres, runtime, sqlite  # noqa: F401

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# The suite runs in several processes, and idle OpenMP threads would spin against them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keep the tests out of the user's own MLflow store."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CSOPT_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture(autouse=True)
def forget_the_tracking_uri():
    yield
    if (mlflow := sys.modules.get("mlflow")) and mlflow.is_tracking_uri_set():
        mlflow.set_tracking_uri(None)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the benchmark data sets in ../shared/data")
    return folder


@dataclass
class Ending:
    code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def csopt_command():
    return entry_points(group="console_scripts")["csopt"].load()


@pytest.fixture
def cli(csopt_command, capfd):
    """Run a command in this process."""

    def call(*arguments):
        code = csopt_command([str(argument) for argument in arguments])
        return Ending(code, *capfd.readouterr())

    return call


@pytest.fixture
def configs_of(cli):
    """The config of each job, as `csopt run --cfg` prints it."""

    def printed(*arguments):
        ending = cli("run", "--cfg", *arguments)
        assert ending.code == 0, ending.err
        return list(yaml.safe_load_all(ending.out))

    return printed


@pytest.fixture
def config_of(configs_of):
    return lambda *arguments: configs_of(*arguments)[0]
