"""The Optuna study of a sweep: opening it, drawing trials and recording what jobs return."""

import hashlib
import math
import uuid
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import optuna
from hydra_plugins.hydra_csopt_sweeper._errors import SweepError, cause, hide_passwords
from hydra_plugins.hydra_csopt_sweeper._space import Distribution, Space
from omegaconf import DictConfig, OmegaConf
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, Trial, TrialState
from sqlalchemy import NullPool, create_engine, inspect

FORMAT_VERSION = 1
_COUNTS = ("tp", "fn", "fp", "tn")


class Search:
    def __init__(self, settings: DictConfig, space: Space, folder: Path) -> None:
        self._settings, self._space = settings, space
        self._is_cone = settings.sampler == "cone"
        self._names = {key: key for key in space.searched}
        if self._is_cone:
            # The sampler knows this key as "t", and chooses it once the others are drawn.
            self._names.pop(settings.t_key, None)
            self._names[settings.t_key] = "t"
        direction = self._check()
        sampler = self._sampler(0)
        self._storage = _open_storage(settings.storage, folder)
        self.study = optuna.create_study(
            storage=self._storage,
            sampler=sampler,
            study_name=settings.study_name,
            direction=direction,
            load_if_exists=True,
        )
        self.id = self._claim(direction)

    def _check(self) -> Literal["minimize", "maximize"]:
        settings = self._settings
        direction: Any = settings.direction or ("maximize" if self._is_cone else "minimize")
        if direction not in ("minimize", "maximize"):
            raise SweepError(f"hydra.sweeper.direction is minimize or maximize, not {direction}.")
        if self._is_cone:
            t = self._space.searched.get(settings.t_key)
            is_interval = (
                isinstance(t, FloatDistribution) and not t.step and 0 <= t.low < t.high <= 1
            )
            if not is_interval or list(self._names.values()).count("t") > 1:
                raise SweepError(
                    f"CONE needs '{settings.t_key}=interval(0, 1)', and no other key called t. "
                    "If your application has another name for t, set hydra.sweeper.t_key."
                )
            if direction != "maximize":
                raise SweepError("CONE maximises F-measure. Leave hydra.sweeper.direction unset.")
        return direction

    def _claim(self, direction: str) -> str:
        """Refuse to continue a study of something else. Optuna itself would go on."""
        identity = self._space.identity() | {"the direction": direction}
        if self._is_cone:
            identity["beta"] = str(float(self._settings.sampler_args.get("beta", 1)))
        if "sweep" not in self.study.user_attrs:
            if self.study.trials:
                raise SweepError(
                    f"The study {self.study.study_name!r} was not made by this sweeper. "
                    "Choose another hydra.sweeper.study_name."
                )
            new = {"format_version": FORMAT_VERSION, "id": uuid.uuid4().hex, "identity": identity}
            self.study.set_user_attr("sweep", new)
        stored = self.study.user_attrs["sweep"]
        if stored["format_version"] > FORMAT_VERSION:
            raise SweepError("A newer hydra-csopt-sweeper made this study. Upgrade to continue it.")
        if changed := sorted({key for key, _ in identity.items() ^ stored["identity"].items()}):
            raise SweepError(
                f"This sweep differs from the one it would continue, in {', '.join(changed)}. "
                "Restore the earlier settings, or choose another hydra.sweeper.study_name."
            )
        return stored["id"]

    def _sampler(self, number: int) -> optuna.samplers.BaseSampler:
        """Seeded anew for each trial: one seed would repeat the first trials on resume."""
        name, digest = self._settings.sampler, f"{self._settings.seed} {number}".encode()
        seed = int.from_bytes(hashlib.sha256(digest).digest()[:4])
        kinds = {"tpe": optuna.samplers.TPESampler, "random": optuna.samplers.RandomSampler}
        if self._is_cone:
            try:
                from csopt import ConeSampler
            except ImportError as error:
                raise SweepError("The CONE sampler is part of csopt. Install that too.") from error
            kinds["cone"] = ConeSampler
        if name not in kinds:
            raise SweepError(f"hydra.sweeper.sampler is tpe, random or cone, not {name}.")
        try:
            arguments: Any = OmegaConf.to_container(self._settings.sampler_args)
            return kinds[name](seed=seed, **arguments)
        except (TypeError, ValueError) as error:
            raise SweepError(f"hydra.sweeper.sampler_args do not suit {name}: {error}") from error

    def trials(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False)

    def ask(self, number: int) -> Trial:
        """A new trial, or the one of that number that an earlier sweep left in flight."""
        self.study.sampler = self._sampler(number)
        if number < len(self.trials()) and self.trials()[number].state == TrialState.RUNNING:
            study_id = self._storage.get_study_id_from_name(self.study.study_name)
            trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
            trial = Trial(self.study, trial_id)
        else:
            trial = self.study.ask()
        values = {
            key: _suggest(trial, name, self._space.searched[key])
            for key, name in self._names.items()
        }
        trial.set_user_attr("values", values)
        return trial

    def tell(self, trial: Trial, returned: Any) -> None:
        try:
            numbers = self._numbers(returned)
        except ValueError as error:
            self.fail(trial, str(error))
            return
        trial.set_user_attr("metrics", numbers)
        if self._is_cone:
            for name in _COUNTS:
                trial.set_user_attr(name, numbers[name])
        self.study.tell(trial, numbers["value"])

    def fail(self, trial: Trial, reason: str) -> None:
        trial.set_user_attr("reason", reason)
        self.study.tell(trial, state=TrialState.FAIL)

    def _numbers(self, returned: Any) -> dict[str, float]:
        given = returned if isinstance(returned, Mapping) else {"value": returned}
        numbers = {str(key): _number(value) for key, value in given.items()}
        numbers = {key: value for key, value in numbers.items() if math.isfinite(value)}
        wanted = "a finite number, or a mapping with one under 'value'"
        if self._is_cone:
            wanted = "a mapping with the counts tp, fn, fp and tn"
            numbers.pop("value", None)
            if all(numbers.get(name, -1) >= 0 for name in _COUNTS):
                numbers["value"] = self._f_measure(*(numbers[name] for name in _COUNTS))
        if "value" not in numbers:
            raise ValueError(
                f"The job returned {hide_passwords(repr(returned)):.200}, not {wanted}."
            )
        return numbers

    def _f_measure(self, tp: float, fn: float, fp: float, tn: float) -> float:
        """Counts that the sampler could not use must fail their trial, or no later one starts."""
        totals = expected = (tp + fn, fp + tn)
        for first in self.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])[:1]:
            counts = first.user_attrs
            expected = (counts["tp"] + counts["fn"], counts["fp"] + counts["tn"])
        if not (all(totals) and all(map(math.isclose, totals, expected))):
            raise ValueError(
                f"The job counted {totals[0]:g} positive and {totals[1]:g} negative rows. "
                "CONE needs some of each, and the same rows in every job."
            )
        weight = self._settings.sampler_args.get("beta", 1) ** 2
        return (1 + weight) * tp / ((1 + weight) * tp + weight * fn + fp)

    def bound(self) -> dict[str, Any] | None:
        done = any(trial.state == TrialState.COMPLETE for trial in self.trials())
        sampler: Any = self.study.sampler
        return sampler.bound(self.study) if self._is_cone and done else None


def _number(value: Any) -> float:
    """NaN for what is not one number. Scalars of NumPy and of tensor libraries count."""
    try:
        return float(value) if isinstance(value, Real) or hasattr(value, "item") else math.nan
    except (TypeError, ValueError, RuntimeError):
        return math.nan


def _suggest(trial: Trial, name: str, one: Distribution) -> Any:
    if isinstance(one, CategoricalDistribution):
        return trial.suggest_categorical(name, one.choices)
    suggest: Any = trial.suggest_int if isinstance(one, IntDistribution) else trial.suggest_float
    return suggest(name, one.low, one.high, step=one.step, log=one.log)


def _open_storage(url: str | None, folder: Path) -> optuna.storages.BaseStorage:
    if not url:
        journal = folder / "study.journal"
        # The sweep holds the folder's lock, so a lock on the journal is a killed sweep's.
        Path(f"{journal}.lock").unlink(missing_ok=True)
        _drop_torn_line(journal)
        return JournalStorage(JournalFileBackend(str(journal), JournalFileOpenLock(str(journal))))
    try:
        _check_owner(url)
        return RDBStorage(url)
    except Exception as error:  # noqa: BLE001 - each database driver has errors of its own
        raise SweepError(f"Cannot open {hide_passwords(url)}: {cause(error)}") from None


def _check_owner(url: str) -> None:
    """Optuna would add its tables to any database. `studies` is the first that it creates."""
    with create_engine(url, poolclass=NullPool).connect() as connection:
        database = inspect(connection)
        tables = database.get_table_names()
        columns = database.get_columns("studies") if "studies" in tables else []
    if tables and {column["name"] for column in columns} != {"study_id", "study_name"}:
        raise SweepError("it holds tables that are not Optuna's; name an empty database")


def _drop_torn_line(journal: Path) -> None:
    if journal.exists():
        with journal.open("rb+") as file:
            file.truncate(file.read().rfind(b"\n") + 1)
