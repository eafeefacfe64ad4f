"""MkDocs hooks: the reference pages, which are made from the code and the config."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

import csopt
from csopt import graph, protocols
from csopt._base.spec import EventsSpec, RunSpec
from csopt._cli.schema import key_types

ROOT = Path(__file__).parents[1]
_METHODS = ("fit", "predict", "predict_proba", "score", "explain")
_MEMBERS = {
    "ConeSampler": ("report", "bound"),
    "DecisionModel": (*_METHODS, "decide", "baseline", "export", "monitor", "save"),
}


def on_files(files: Any, config: Any) -> None:
    pages = {"python": _python(), "protocols": _protocols(), "graph": _graph(), "config": _config()}
    for name, text in pages.items():
        files.append(File.generated(config, f"reference/{name}.md", content=text))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """The site holds the docs alone, so a link to another file of the repository names it."""
    outside = r"\.\./" * (page.file.src_uri.count("/") + 1)
    return re.sub(rf"\[([^]]+)\]\({outside}([^)]+)\)", r"\1 (`\2` in the repository)", markdown)


def _python() -> str:
    parts = ["# Python"]
    for name in csopt.__all__:
        public = getattr(csopt, name)
        members = [one for one in _MEMBERS.get(name, _METHODS) if hasattr(public, one)]
        options = f"{{heading: csopt.{name}, toc_label: {name}, members: [{', '.join(members)}]}}"
        parts.append(f"::: {public.__module__}.{name}\n    options: {options}")
    return "\n\n".join(parts)


def _protocols() -> str:
    entries = (f"::: csopt.protocols.{name}" for name in protocols.__all__)
    intro = "[Plugins](../plugins.md) has a worked example of each seam."
    return "\n\n".join(["# Protocols", str(protocols.__doc__), intro, *entries])


def _graph() -> str:
    entries = (f"::: {getattr(graph, name).__module__}.{name}" for name in graph.__all__)
    return "\n\n".join(["# The graph", str(graph.__doc__), *entries])


def _config() -> str:
    events = {f"NAME.{name}": value for name, value in asdict(EventsSpec()).items()}
    defaults = asdict(RunSpec()) | {"events": events}
    rows = ["| Key | Type | Default |", "| --- | --- | --- |"]
    for key, hint in key_types().items():
        section, _, name = key.partition(".")
        kind = "any" if hint is Any else getattr(hint, "__name__", str(hint))
        value = defaults[section][name] if name else defaults[section]
        kind = kind.removesuffix(" | None").replace("|", "or")
        rows.append(f"| `{key}` | {kind} | {'' if value is None else f'`{value}`'} |")
    intro = "[The command line](../cli.md#keys) says what each key means."
    parts = ["# Config", "## Keys", intro, "\n".join(rows)]
    for group in sorted({file.parent for file in ROOT.glob("conf/*/*.yaml")}):
        parts.append(f"## The group `{group.name}`")
        for file in sorted(group.glob("*.yaml")):
            parts.append(f'```yaml title="{group.name}={file.stem}"\n{file.read_text()}```')
    return "\n\n".join(parts)
