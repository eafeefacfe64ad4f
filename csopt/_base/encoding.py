"""The encoding of a text file, be it a table or a config."""

import re
from collections.abc import Iterable

_ENCODINGS = (
    *("ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "latin-1"),
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5"),
)
# chardet weighs pairs of bytes, and in a table most pairs mislead it. So its sample holds only
# what tells an encoding, between signs that belong to no language.
_TELLING = re.compile(
    rb"""(?<![^\t-\r -?]) (?:
        [^\t-\r -?]*? [\x80-\xff]{3} [^\t-\r -?]*+          # a word in another script
        | [A-Z]*+ (?:[\x80-\xff][@-\xff])++ (?![@-\xff])    # a word of two-byte characters
    ) | [\xc2-\xdf][\x80-\xbf] | [\x80-\xff]                # an accent, without its neighbours
    """,
    re.VERBOSE,
)


def guess_encoding(blocks: Iterable[bytes]) -> str | None:
    """The codec that reads these blocks of whole lines, or None if they are not text."""
    import chardet

    opening, words = b"", b""
    for block in blocks:
        opening = opening or block[:64].lower()  # In lower case, it is no file type's signature.
        # UTF-16 and UTF-32 are told by their opening alone.
        if not (words or block.isascii() or re.match(rb"\xff\xfe|\xfe\xff|.?\0.\0", opening)):
            words = b"#".join([b"", *dict.fromkeys(_TELLING.findall(block)), b""])
    return chardet.detect(words or opening, include_encodings=_ENCODINGS)["encoding"]
