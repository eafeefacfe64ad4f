"""MkDocs hooks: the pages of the Python API, which are made from its docstrings."""

import re
from typing import Any

from mkdocs.structure.files import File

import csopt
from csopt import graph, protocols

_METHODS = ("fit", "predict", "predict_proba", "score", "explain")
_MEMBERS = {
    "ConeSampler": ("report", "bound"),
    "DecisionModel": (*_METHODS, "decide", "with_reasons", "baseline", "export", "monitor", "save"),
}


def on_files(files: Any, config: Any) -> None:
    pages = {"python": _python(), "protocols": _protocols(), "graph": _graph()}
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
