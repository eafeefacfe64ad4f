import uuid

import pytest
from tracked import Study

from csopt._tracking import sqlite
from csopt._tracking.address import Address


@pytest.fixture
def local():
    """A new study in the default store."""
    return Study(Address.of(None).uri, uuid.uuid4().hex)


@pytest.fixture(params=["tables", "client"])
def study(request, local, monkeypatch):
    """The same, written directly and through MLflow's client, which must not differ."""
    if request.param == "client":
        monkeypatch.setitem(sqlite.COLUMNS, "runs", "a schema of the future")
    return local
