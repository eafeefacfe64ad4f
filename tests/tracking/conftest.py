import os
import uuid

import pytest
from tracked import Study


@pytest.fixture
def study():
    """A new study in the default store."""
    return Study(f"sqlite:///{os.environ['CSOPT_HOME']}/mlflow.db", uuid.uuid4().hex)
