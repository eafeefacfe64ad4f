"""The plugin and its config. Hydra imports this at every start, so the work is done elsewhere."""

from dataclasses import dataclass, field
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.plugins.launcher import Launcher
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf


@dataclass
class TrackingConfig:
    enabled: bool = True
    uri: str | None = None
    experiment: str | None = None


@dataclass
class SweeperConfig:
    _target_: str = f"{__name__}.CsoptSweeper"
    sampler: str = "tpe"
    sampler_args: dict[str, Any] = field(default_factory=dict)
    direction: str | None = None
    n_trials: int = 20
    n_jobs: int = 1
    seed: int = 0
    params: dict[str, str] = field(default_factory=dict)
    t_key: str = "t"
    max_failure_rate: float = 0.5
    storage: str | None = None
    study_name: str = "${hydra.job.name}"
    tracking: TrackingConfig = field(default_factory=TrackingConfig)


ConfigStore.instance().store("csopt", SweeperConfig, group="hydra/sweeper", provider="csopt")


class CsoptSweeper(Sweeper):
    # The base class has these optional, but Hydra calls `setup` before `sweep`.
    hydra_context: HydraContext
    config: DictConfig
    launcher: Launcher

    def __init__(self, **settings: Any) -> None:
        self.settings: Any = OmegaConf.merge(OmegaConf.structured(SweeperConfig), settings)

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self.hydra_context, self.config = hydra_context, config
        self.launcher = Plugins.instance().instantiate_launcher(
            hydra_context=hydra_context, task_function=task_function, config=config
        )

    def sweep(self, arguments: list[str]) -> None:
        from hydra_plugins.hydra_csopt_sweeper._sweep import sweep

        sweep(self, arguments)
