import numpy as np
import pytest

from csopt._base.errors import CsoptError
from csopt._base.math.schedules import SCHEDULES, rate_factors

AT_START_QUARTER_AND_END = {
    "inverse": [1, 1 / 2, 1 / 5],
    "exponential": [1, 1 / 2, 1 / 16],
    "constant": [1, 1, 1],
    "linear": [1, 0.7525, 0.01],
    "cosine": [1, 0.85502, 0.01],
}


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_rates_fall_through_their_known_values(schedule):
    factors = rate_factors(schedule, np.linspace(0, 1, 101), half_life=0.25)
    assert factors[[0, 25, 100]] == pytest.approx(AT_START_QUARTER_AND_END[schedule], abs=1e-5)
    assert (np.diff(factors) <= 0).all()


def test_a_misspelt_schedule_gets_a_hint():
    with pytest.raises(CsoptError, match="Did you mean 'cosine'"):
        rate_factors("cosin", np.zeros(1), 0.25)
