"""From config groups and overrides to the typed spec of one run."""

import copy
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.registry import GROUPS, component, installed
from csopt._base.result import Result
from csopt._base.spec import RunSpec
from csopt._base.wording import redact
from csopt._cli.overrides import Override, surviving_costs, tree_of
from csopt._cli.schema import build, key_types, settings_of
from csopt._cli.sources import config_loader, read_settings
from csopt._cli.values import leaf
from csopt._decide.goals.goal import goal_named

_ROOT_GROUPS = ("dataset", "task", *GROUPS, "search", "tracking", "launcher")
_RANGES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "dataset.test_size": (lambda share: 0 <= share < 1, "a share from 0 to below 1, such as 0.25"),
    "task.beta": (lambda beta: beta > 0, "above 0"),
    "task.epsilon": (lambda epsilon: epsilon >= 0, "at least 0"),
    "search.n_trials": (lambda count: count >= 1, "at least 1"),
    "search.timeout": (lambda seconds: seconds > 0, "a number of seconds above 0"),
    "search.n_jobs": (lambda count: count >= 1 or count == -1, "at least 1, or -1 for every core"),
    "search.folds": (lambda count: count >= 1, "at least 1"),
    "search.repeats": (lambda count: count >= 1, "at least 1"),
    "report.volume": (lambda rows: rows > 0, "a number of rows a year, above 0"),
    "seed": (lambda seed: 0 <= seed < 2**32, "from 0 to 4294967295"),
}
_CHOICES = {
    "tracking.models": ("all", "improving", "best", "none"),
}


@dataclass(frozen=True)
class Invocation:
    """A checked run, and the arguments of `csopt run` that ask for it."""

    spec: RunSpec
    arguments: tuple[str, ...]
    refit: Any = None
    """The `Refitting`, if the arguments are those of `csopt refit`."""

    @property
    def command(self) -> str:
        return shlex.join(["csopt", "refit" if self.refit else "run", *map(redact, self.arguments)])

    @property
    def config_text(self) -> str:
        tree = _as_saved(settings_of(self.spec))
        return yaml.safe_dump(tree, allow_unicode=True, sort_keys=False)

    def run(self, progress: Any = None, frame: Any = None) -> Result:
        # Imported late, so that a fault in the config is reported before the heavy libraries load.
        from csopt._runs.runner import run

        rows = self.refit.rows if self.refit else frame
        return run(self.spec, self.command, self.config_text, rows, progress, self.refit)


class Composer:
    """Later wins: Hydra's groups, then a file of settings, then the overrides."""

    def __init__(
        self,
        config_dirs: Sequence[str] = (),
        config_file: str | None = None,
        *,
        has_frame: bool = False,
    ) -> None:
        self._has_frame = has_frame
        self.loader = config_loader(config_dirs)
        self._flags = [part for folder in config_dirs for part in ("--config-dir", folder)]
        self._file: dict[str, Any] = {}
        self._composed: dict[tuple[str, ...], DictConfig] = {}
        if config_file:
            self._flags += ["--config", config_file]
            self._file = read_settings(_find_file(config_file, config_dirs))[0]
        self._file |= {k: {"name": v} for k in GROUPS if isinstance(v := self._file.get(k), list)}
        self._file_choices = _take_choices(self._file)

    def plan(self, overrides: Sequence[Override]) -> Invocation:
        with worded_errors():
            tree: Any = OmegaConf.to_container(
                OmegaConf.create(self._tree(overrides)), resolve=True
            )
        spec = build(RunSpec, tree)
        if self._has_frame:
            if any(override.key == "dataset.path" and override.text for override in overrides):
                raise CsoptError("The rows are given twice, as data and dataset.path; keep one.")
            spec.dataset.path = None
        elif not spec.dataset.path:
            raise CsoptError(
                "There is no data to learn from. Give dataset.path=FILE, or try dataset=german."
            )
        _check(spec)
        return Invocation(spec, (*self._flags, *map(str, overrides)))

    def hydra_config(self, overrides: Sequence[Override]) -> DictConfig:
        """The groups that the overrides choose, composed, with Hydra's own settings."""
        lines = tuple(
            self._line(override)
            for override in (*self._file_choices, *overrides)
            if override.is_for_hydra or self._is_choice(override.spelt_out())
        )
        if lines not in self._composed:
            with worded_errors():
                config = self.loader.load_configuration("csopt", list(lines), RunMode.RUN)
            self._composed[lines] = config
        return self._composed[lines]

    def options(self, group: str) -> list[str]:
        registered = installed(group) if group in GROUPS else ()
        return sorted({*self.loader.get_group_options(group), *registered})

    def _tree(self, overrides: Sequence[Override]) -> dict[str, Any]:
        config = self.hydra_config(overrides)
        sections = [str(key) for key in config if key != "hydra"]
        tree: Any = OmegaConf.to_container(OmegaConf.masked_copy(config, sections))
        own = [override.spelt_out() for override in overrides if not override.is_for_hydra]
        choices = [override for override in own if self._is_choice(override)]
        # An option stands for the component of its own name, unless its config names another.
        named = {choice.key: choice.value() for choice in (*self._file_choices, *choices)}
        for kind in GROUPS:
            option = config.hydra.runtime.choices.get(kind)
            section = tree.setdefault(kind, {})
            if option == "auto" and named.get(kind) in installed(kind):
                section["name"] = named[kind]
            section.setdefault("name", option or "auto")
        # A data set's own costs lie under all others.
        layers = [tree.get("dataset", {}).pop("costs", None), tree.get("costs")]
        tree["costs"] = {}
        for costs in layers:
            _overlay(tree, {"costs": costs})
        chosen = {choice.key for choice in choices}
        _overlay(tree, {key: part for key, part in self._file.items() if key not in chosen})
        settings = [override for override in own if override not in choices]
        given = tree_of(override for override in settings if override.text is not None)
        tree["costs"] = surviving_costs(tree["costs"], _set_keys(given.get("costs")))
        if "path" in _set_keys(given.get("dataset")) and tree.get("dataset", {}).get("path"):
            tree["dataset"].pop("name", None)
        return tree_of(settings, tree)

    def _is_choice(self, override: Override) -> bool:
        if override.key in key_types() or "." in override.key or "{" in (override.text or ""):
            return False
        return bool(self.loader.get_group_options(override.key))

    def _line(self, override: Override) -> str:
        """A choice of group, or a setting of Hydra's own, in Hydra's grammar."""
        group = override.key
        if override.text is None:
            return str(override)
        if group.startswith("hydra."):
            is_folder = group.endswith(("dir", "folder"))
            value = _quoted(leaf(override.text) or "") if is_folder else override.text
            # Only free-form mappings gain keys, so that a misspelt setting is refused.
            adds = ".additional_parameters." in group or ".env_set." in group
            return f"{'++' * adds}{group}={value}"
        option = str(override.value()).removesuffix(".yaml")
        if option in self.loader.get_group_options(group):
            adds = not override.is_for_hydra and group not in _ROOT_GROUPS
            return f"{'+' * adds}{group}={_quoted(option)}"
        if option in self.options(group):
            return f"{group}=auto"  # A plugin that ships no config.
        raise self._no_option(group, option)

    def _no_option(self, group: str, option: str) -> CsoptError:
        advice = "A config of your own goes in a folder named by --config-dir."
        if group == "dataset":
            advice = f"For a file of your own, give dataset.path={option}."
        elif group in GROUPS:
            advice = "If it comes from a plugin, install that package."
        elif group == "hydra/launcher":
            advice = _NEEDS_LAUNCHERS
        hint = choices_hint(option, self.options(group))
        return CsoptError(f"There is no {group} called {option!r}. {hint} {advice}")


_NEEDS_LAUNCHERS = "The joblib and submitit launchers come with csopt's `launchers` extra."


@contextmanager
def worded_errors() -> Iterator[None]:
    """Turn what Hydra and OmegaConf raise into one message, without their internals."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        cause: BaseException | None = error
        parts = []
        while isinstance(cause, HydraException | OmegaConfBaseException):
            parts += str(cause).strip().splitlines()[:1]
            if key := getattr(cause, "full_key", None):
                parts.append(f"(at {key})")
            cause = cause.__cause__
        if isinstance(cause, CsoptError):
            raise cause from None
        message = " ".join(dict.fromkeys(parts)).rstrip(".")
        advice = f" {_NEEDS_LAUNCHERS}" if "find 'hydra/launcher/" in message else ""
        raise CsoptError(
            redact(f"The config cannot be put together: {message}.{advice}")
        ) from error


def _overlay(tree: dict[str, Any], layer: Mapping[str, Any]) -> None:
    for section, settings in copy.deepcopy(layer).items():
        if isinstance(settings, dict) and isinstance(tree.get(section), dict):
            if section == "dataset" and "costs" in settings:
                _overlay(tree, {"costs": settings.pop("costs")})
            if section == "costs":
                tree[section] = surviving_costs(tree[section], _set_keys(settings))
            tree[section] |= settings
        elif section == "costs" and settings is not None:
            raise CsoptError("costs must hold keys, such as fn and fp, or matrix, or path.")
        elif settings is not None:
            tree[section] = settings


def _set_keys(section: Any) -> list[str]:
    items = section.items() if isinstance(section, dict) else ()
    return [key for key, value in items if value is not None]


def _take_choices(file: dict[str, Any]) -> list[Override]:
    """Remove and return a file's `group: option` lines, those of a Hydra defaults list too."""
    entries = [entry for entry in file.pop("defaults", None) or [] if isinstance(entry, dict)]
    entries += [{key: file.pop(key)} for key in _ROOT_GROUPS if isinstance(file.get(key), str)]
    return [
        Override(group.removeprefix("override ").lstrip("/"), option)
        for entry in entries
        for group, option in entry.items()
    ]


def _find_file(name: str, config_dirs: Sequence[str]) -> Path:
    places = [Path(folder, name + end) for folder in (*config_dirs, ".") for end in ("", ".yaml")]
    return next((place for place in places if place.is_file()), Path(name).expanduser())


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _as_saved(value: Any) -> Any:
    """Without passwords, and with ${ escaped so that it is still text when it is read again."""
    if isinstance(value, dict):
        return {key: _as_saved(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_saved(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", redact(value)) if isinstance(value, str) else value


def _check(spec: RunSpec) -> None:
    """Refuse values that have the right type but make no sense, before any data is read."""
    goal = goal_named(spec.task.name)
    for key in ("metric", "at_recall", "at_precision"):
        if getattr(spec.task, key) is not None and key not in goal.own_keys:
            raise CsoptError(
                f"task.{key} has no meaning in task={spec.task.name}; set task=metric."
            )
    for key, (allows, wanted) in _RANGES.items():
        value = attrgetter(key)(spec)
        if value is not None and not allows(value):
            raise CsoptError(f"{key} must be {wanted}, not {value:g}.")
    for key, choices in _CHOICES.items():
        if (value := attrgetter(key)(spec)) not in choices:
            raise CsoptError(f"{key} cannot be {value!r}. {choices_hint(value, choices)}")
    for kind in GROUPS:
        if not getattr(spec, kind).name or (kind == "strategy" and spec.strategy.names()[1:]):
            raise CsoptError(f"{kind} cannot be {getattr(spec, kind).name}; name one.")
        for name in set(getattr(spec, kind).names()) - installed(kind).keys():
            component(kind, name)  # Raises, with the names that exist.
