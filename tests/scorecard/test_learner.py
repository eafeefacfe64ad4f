import pytest

from csopt._scorecard.backend import Scorecard
from csopt.testing import BackendContract


class TestScorecard(BackendContract):
    @pytest.fixture
    def backend(self):
        return Scorecard()
