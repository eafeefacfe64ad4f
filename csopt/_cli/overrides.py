"""The `key=value` arguments of a command."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from csopt._base.errors import CsoptError
from csopt._base.registry import GROUPS
from csopt._cli import values
from csopt._cli.schema import holds_names, is_text, key_types, unknown_key

_LISTS = ("dataset.drop", "dataset.positive", "report.by")
_COST_FORMS = ({"fn", "fp", "tp", "tn"}, {"matrix"}, {"path"})


@dataclass(frozen=True)
class Override:
    key: str
    text: str | None
    """What follows the equals sign; None for `~key`, which restores the default."""

    @classmethod
    def parse(cls, argument: str) -> "Override":
        key, equals, text = argument.partition("=")
        if key.startswith("~"):
            return cls(key[1:], None)
        if equals and key.strip("+ "):
            return cls(key.lstrip("+").strip(), text)
        example = f"dataset.path={argument}" if Path(key).is_file() else "dataset=german"
        raise CsoptError(
            f"{argument!r} is not of the form key=value, as in {example}. "
            "Put no space beside the =, and quote an argument that holds spaces."
        )

    def __str__(self) -> str:
        return f"~{self.key}" if self.text is None else f"{self.key}={self.text}"

    @property
    def is_for_hydra(self) -> bool:
        return self.key.startswith(("hydra.", "hydra/"))

    @property
    def is_sweep_function(self) -> bool:
        return bool(re.fullmatch(r"(choice|range|glob|sort|interval)\(.*\)", self.text or ""))

    def spelt_out(self) -> "Override":
        """`backend=[a,b]` names no config of the group, so it stands for `backend.name=[a,b]`."""
        is_list = self.key in GROUPS and (self.text or "").lstrip().startswith("[")
        return replace(self, key=f"{self.key}.name") if is_list else self

    def alternatives(self) -> list["Override"]:
        """One override for each comma-separated value."""
        text = self.text or ""
        is_prose = is_text(self.key) or holds_names(self.key)
        if "://" in text or self.key == "output" or (is_prose and ", " in text):
            return [self]
        parts = values.split(text)
        if len(parts) == 1 or not all(parts):
            return [self]
        return [replace(self, text=part.strip()) for part in parts]

    def value(self) -> Any:
        text = self.text or ""
        if is_text(self.key):
            return values.leaf(text)
        if self.is_sweep_function and not holds_names(self.key):
            raise CsoptError(f"{self} gives several values. Add -m to run each in turn.")
        if len(parts := self.alternatives()) > 1:
            if self.key in _LISTS:
                return [part.value() for part in parts]
            if not holds_names(self.key):
                raise CsoptError(
                    f"{self} gives several values. Add -m to run each in turn, write a list as "
                    "[a,b], or write a number with a decimal point and no separators."
                )
        try:
            return values.parse(text)
        except ValueError as error:
            if holds_names(self.key) and not re.fullmatch(r"\[[^)]*,[^)]*", text):
                return text  # A label such as "[0, 10)".
            raise CsoptError(f"Cannot read {self}: {error}.") from error


def tree_of(overrides: Iterable[Override], base: dict[str, Any] | None = None) -> dict[str, Any]:
    """Apply overrides, in order, to `base`. Each replaces the whole value of its key."""
    tree = {} if base is None else base
    for override in overrides:
        *parents, name = override.key.split(".")
        node = tree
        for depth, parent in enumerate(parents):
            path = ".".join(parents[: depth + 1])
            if key_types().get(path) in (int, float, bool, str, str | None):
                raise unknown_key(override.key)
            if isinstance(node.get(parent), list):
                raise CsoptError(f"{path} is a list, so give all of it: {path}=[...].")
            if not isinstance(node.get(parent), dict):
                node[parent] = {}
            node = node[parent]
        if override.text is not None:
            node[name] = override.value()
        elif node.pop(name, None) is None and not _is_known(override.key):
            raise unknown_key(override.key)
    return tree


def surviving_costs(earlier: Any, keys: Iterable[str]) -> dict[str, Any]:
    """What is left of earlier costs once `keys` are given: nothing that has another form."""
    given = set(keys)
    forms = [form for form in _COST_FORMS if form & given]
    displaced = {key for form in _COST_FORMS if forms and form not in forms for key in form}
    return {key: value for key, value in (earlier or {}).items() if key not in displaced}


def _is_known(key: str) -> bool:
    return any(known == key or known.startswith(f"{key}.") for known in key_types())
