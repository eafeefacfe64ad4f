from csopt._base import printable
from csopt._results import words


def test_a_cost_that_cancels_to_nothing_is_not_shown_as_rounding_noise():
    constant = {"mean_cost": 0.4, "saving": 0.4, "saving_interval": None, "significant": False}
    evidence = {
        "goal": {"name": "cost"},
        "test": {"mean_cost": -2e-17, "interval": [-0.1, 0.1]},
        "baselines": {"constant": constant},
    }
    assert [row[1] for row in words.score_table(evidence).rows] == ["0.0000", "0.4000"]


def test_a_label_cannot_steer_the_terminal():
    assert printable("\x1b[2Jé\r") == r"\x1b[2Jé\r"
