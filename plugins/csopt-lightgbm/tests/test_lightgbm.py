import pytest

import csopt
from csopt.testing import BackendContract

csopt_lightgbm = pytest.importorskip(
    "csopt_lightgbm", reason="needs plugins/csopt-lightgbm installed"
)


class TestLightGBM(BackendContract):
    @pytest.fixture
    def backend(self):
        return csopt_lightgbm.LightGBM()


@pytest.mark.slow
def test_its_preset_narrows_the_search(tmp_path):
    settings = ["dataset=german", "search.n_trials=2", "search.folds=2", "tracking=off"]
    result = csopt.run([*settings, "backend=lightgbm_small", f"output={tmp_path / 'run'}"])
    assert result["best"]["backend"] == "lightgbm"
    assert result["best"]["params"]["num_leaves"] <= 8
    assert result["test"]["mean_cost"] < result["baselines"]["constant"]["mean_cost"]
