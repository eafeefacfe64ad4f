"""Databases that the installed MLflow must not be allowed to open."""

from alembic import command
from mlflow.store.db.utils import _get_alembic_config
from mlflow.store.tracking.dbmodels.initial_models import Base
from sqlalchemy import NullPool, create_engine, inspect, text

MLFLOW_2_22 = "0584bdc529eb"


def connect(uri):
    return create_engine(uri, poolclass=NullPool).begin()


def make_older(uri, artifacts="file:///team/0"):
    """What MLflow 2.22 creates, by MLflow's own history of migrations."""
    config = _get_alembic_config(uri)
    with connect(uri) as database:
        Base.metadata.create_all(database)
    with connect(uri) as database:
        config.attributes["connection"] = database
        command.upgrade(config, MLFLOW_2_22)
    with connect(uri) as database:
        columns = "experiment_id, name, artifact_location, lifecycle_stage"
        row = text(f"INSERT INTO experiments ({columns}) VALUES (0, 'Default', :root, 'active')")
        database.execute(row, {"root": artifacts})


def make_newer(uri):
    make_older(uri)
    with connect(uri) as database:
        database.execute(text("UPDATE alembic_version SET version_num = 'from_the_future'"))


def make_foreign(uri):
    with connect(uri) as database:
        database.execute(text("CREATE TABLE customers (name TEXT)"))


def layout(uri):
    with connect(uri) as database:
        columns = inspect(database).get_multi_columns()
        return {table: [one["name"] for one in found] for table, found in columns.items()}
