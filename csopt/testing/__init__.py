"""Contract tests for plugins. They need pytest.

Subclass a contract under a name that pytest collects, and give it the plugin as a fixture::

    class TestMyBackend(BackendContract):
        @pytest.fixture
        def backend(self):
            return MyBackend()
"""

import pytest

# This makes a failed contract show the values it compared; it must precede the imports.
pytest.register_assert_rewrite(
    "csopt.testing._backends",
    "csopt.testing._features",
    "csopt.testing._goals",
    "csopt.testing._losses",
    "csopt.testing._strategies",
)

from csopt.testing._backends import BackendContract  # noqa: E402
from csopt.testing._features import FeaturesContract  # noqa: E402
from csopt.testing._goals import GoalContract  # noqa: E402
from csopt.testing._losses import LossContract  # noqa: E402
from csopt.testing._strategies import StrategyContract  # noqa: E402

__all__ = [
    "BackendContract",
    "FeaturesContract",
    "GoalContract",
    "LossContract",
    "StrategyContract",
]
