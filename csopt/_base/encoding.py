"""The encoding of a text file, be it a table or a config."""

import re
from collections.abc import Iterable

_ENCODINGS = (
    *("ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "latin-1"),
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5"),
)
_WORD = re.compile(rb"[^\t-?]+")


def guess_encoding(blocks: Iterable[bytes]) -> str | None:
    """The codec that reads these blocks of whole lines, or None if they are not text."""
    import chardet

    sample = b""
    for block in blocks:
        if not sample or (sample.isascii() and b"\0" not in sample and not block.isascii()):
            sample = _words(block)
    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]


def _words(block: bytes) -> bytes:
    """chardet knows prose, so it is shown a table's words, without the figures between them."""
    if b"\0" in block[:64]:
        return block[:1024]  # UTF-16 and UTF-32 cannot be parted at single bytes.
    words = list(dict.fromkeys(_WORD.findall(block)))
    # In lower case, the first is no file type's signature.
    first = [word.lower() for word in words[:8] if word.isascii()]
    return b" ".join([*first, *(word for word in words if not word.isascii()), b""])
