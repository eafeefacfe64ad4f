"""Read the value of a `key=value` argument into lists, mappings and text.

Hydra's grammar refuses `>50K` and `données (1).csv`, and turns `01` and `true` into other things.
Here every leaf stays text, and the key's type decides later what it means.
"""

import re
from typing import Any

_QUOTED = r"""'(?:\\'|[^'])*'|"(?:\\"|[^"])*\""""
_INTERPOLATION = r"\$\{[^{}]*\}"
_KEY = re.compile(rf"\s*({_QUOTED}|[^:,\[\]{{}}]+?)\s*:")
_LEAF = re.compile(rf"\s*({_QUOTED}|(?:{_INTERPOLATION}|[^,\[\]{{}}])+?)\s*(?=[,\]}}]|\Z)")
_PIECE = re.compile(rf"(?<![^\s,:\[{{])(?:{_QUOTED})|.", re.DOTALL)
_CLOSERS = {"[": "]", "{": "}"}


def leaf(text: str) -> str | None:
    """Text as it stands. Quotes around all of it are removed, and keep `null` from being None."""
    if re.fullmatch(_QUOTED, text):
        return text[1:-1].replace("\\" + text[0], text[0])
    return None if text in ("", "null") else text


def parse(text: str) -> Any:
    """Read `[a,b]`, `{a:1}`, nests of them, or a leaf. Raises ValueError if brackets are amiss."""
    if text.lstrip()[:1] not in _CLOSERS:
        return leaf(text)
    value, rest = _take(text)
    if rest.strip():
        raise ValueError(f"{rest!r} follows the closing bracket")
    return value


def split(text: str) -> list[str]:
    """Cut at the commas that stand outside brackets and quotes."""
    parts, depth = [""], 0
    for piece in _PIECE.findall(text):
        if piece == "," and depth <= 0:
            parts.append("")
            continue
        depth += (piece in ("[", "{", "(")) - (piece in ("]", "}", ")"))
        parts[-1] += piece
    return parts


def _take(text: str) -> tuple[Any, str]:
    """The first value in `text`, and what follows it."""
    text = text.lstrip()
    if text[:1] not in _CLOSERS:
        found, rest = _match(_LEAF, text, "a value")
        return leaf(found), rest
    closer, rest = _CLOSERS[text[0]], text[1:].lstrip()
    items: dict[Any, Any] = {}
    while not rest.startswith(closer):
        if not rest:
            raise ValueError(f"a {closer} is missing")
        key: int | str = len(items)
        if closer == "}":
            name, rest = _match(_KEY, rest, "a name and a colon")
            key = leaf(name) or name
            if key in items:
                raise ValueError(f"{key!r} is given twice")
        items[key], rest = _take(rest)
        rest = rest.lstrip()
        if rest[:1] not in (",", closer, ""):
            raise ValueError(f"a comma or {closer} is missing before {rest!r}")
        rest = rest.removeprefix(",").lstrip()
    return (items if closer == "}" else list(items.values())), rest[1:]


def _match(pattern: re.Pattern[str], text: str, wanted: str) -> tuple[str, str]:
    match = pattern.match(text)
    if not match:
        raise ValueError(f"expected {wanted} at {text!r}")
    return match[1], text[match.end() :]
