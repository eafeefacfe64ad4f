"""Write docs/reference/ from the code: the config keys, the commands and the result's fields."""

import ast
import inspect
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import get_args, get_type_hints

from csopt._base import result
from csopt._base.spec import ComponentSpec, RunSpec
from csopt._cli.parser import COMMANDS, command_parser

ROOT = Path(__file__).parents[1]
_WRITTEN = "<!-- Written by scripts/write_reference.py. Change the code, then run that. -->"
_GUIDES = {
    "dataset": "[Read a file](../data.md)",
    "events": "[Learn from the past](../history.md)",
    "costs": "[Give costs](../costs.md)",
    "task": "[F-measure](../fmeasure.md) and [other measures](../measures.md)",
    "search": "[Steer the search](../search.md) and [scale it](../scaling.md)",
    "tracking": "[MLflow](../mlflow.md)",
    "decide": "[Keep to limits](../decisions.md)",
    "baseline": "[Today's rule](../evidence.md#todays-rule)",
    "report": "[Slices](../evidence.md#slices)",
    "reasons": "[Give reasons](../reasons.md)",
}
_SECTIONS = {
    "The top level": result.Result,
    "`data`": result.Data,
    "`search`": result.Searched,
    "`best`, and each part of `blend`": result.Chosen,
    "`test`, and each baseline": result.Scored,
    "`test`": result.Test,
    "`baselines.NAME`": result.Comparison,
}
_SHARED_FLAGS = ("help", "version", "debug", "history", "events")


def pages() -> dict[Path, str]:
    parts = {"keys": _keys(), "commands": _commands(), "result": _result()}
    return {
        ROOT / "docs" / "reference" / f"{name}.md": "\n\n".join([_WRITTEN, *own]) + "\n"
        for name, own in parts.items()
    }


def descriptions(kind: type) -> dict[str, str]:
    """The docstring under each of a class's own fields, or an empty text."""
    body = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body
    return {
        field.target.id: " ".join(after.value.value.split()) if isinstance(after, ast.Expr) else ""
        for field, after in pairwise([*body, None])
        if isinstance(field, ast.AnnAssign)
    }


def _keys() -> Iterable[str]:
    yield "# Config keys"
    yield "[Configure a run](../cli.md) shows how to write their values."
    own, top = _with_defaults(RunSpec), {}
    for section, kind in get_type_hints(RunSpec).items():
        prefix, kind = (
            (section, kind) if section != "events" else ("events.NAME", get_args(kind)[1])
        )
        if kind is ComponentSpec:
            top[f"{section}.name"] = own[section]
        elif is_dataclass(kind):
            yield f"## {section}\n\nSee {_GUIDES[section]}."
            yield _table("Key", {f"{prefix}.{k}": x for k, x in _with_defaults(kind).items()})
        else:
            top[section] = own[section]
    yield "## The rest"
    yield "`backend=NAME` sets `backend.name`, and any other key under it is a param."
    yield _table("Key", top)
    yield "## Groups\n\n`GROUP=NAME` picks one of the configs that csopt ships."
    groups = groupby(sorted(ROOT.glob("conf/*/*.yaml")), lambda file: file.parent.name)
    options = {group: ", ".join(f"`{file.stem}`" for file in files) for group, files in groups}
    yield _table("Group", options, "Options")


def _with_defaults(kind: type) -> dict[str, str]:
    texts = descriptions(kind)
    for field in fields(kind):
        if texts[field.name] and field.default not in (None, MISSING):
            texts[field.name] += f" Default: `{str(field.default).lower()}`."
    return texts


def _commands() -> Iterable[str]:
    yield "# Commands"
    yield (
        "`python -m csopt` is the same program. Flags may stand anywhere. `csopt COMMAND --help` "
        "also lists the [keys](keys.md) that a command takes."
    )
    yield "Every command takes the first three of these, and those that read rows take all five."
    yield _table("Flag", _flags("predict", shared=True))
    for command, (usage, _) in COMMANDS.items():
        line = f"csopt {command} {usage}".strip()
        yield f"## {command}\n\n`{line}`\n\n{command_parser(command).description}"
        if flags := _flags(command, shared=False):
            yield _table("Flag", flags)


def _flags(command: str, *, shared: bool) -> dict[str, str]:
    found = {}
    for flag in command_parser(command)._actions:
        if flag.option_strings and (flag.dest in _SHARED_FLAGS) == shared:
            value = "" if flag.nargs == 0 else f" {flag.metavar or flag.dest.upper()}"
            text = flag.help and f"{flag.help[0].upper()}{flag.help[1:]}."
            repeats = " May be repeated." * (flag.default == [])
            name = max(flag.option_strings, key=len) if shared else flag.option_strings[0]
            found[name + value] = text and text + repeats
    return found


def _result() -> Iterable[str]:
    yield "# The result"
    yield (
        "A run writes these fields to `result.json`, and `csopt.run` returns them. Those that do "
        "not apply are absent. `csopt evaluate -o` writes the ones about the test. An interval is "
        "`[low, high]` at 95%, or null with fewer than two independent rows. A matrix is "
        "`[true][decision]`."
    )
    for title, kind in _SECTIONS.items():
        yield f"## {title}"
        yield _table("Field", descriptions(kind))


def _table(title: str, texts: Mapping[str, str], heading: str = "Meaning") -> str:
    if bare := [name for name, text in texts.items() if not text]:
        raise ValueError(f"Describe {', '.join(bare)} where the code defines it.")
    rows = (f"| `{name}` | {text} |" for name, text in texts.items())
    return "\n".join([f"| {title} | {heading} |", "| --- | --- |", *rows])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
