from contextlib import closing

import pytest
from postgres_server import postgres_server
from toy_fleet import Fleet


@pytest.fixture
def fleet(tmp_path):
    with closing(Fleet(tmp_path)) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server
