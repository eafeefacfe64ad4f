"""From a path to bytes and text, whatever the compression and encoding."""

import codecs
import io
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

from csopt._base import limits
from csopt._base.errors import CsoptError, listing
from csopt._base.files import guess_encoding
from csopt._base.notes import Notes

ZIP = b"PK\x03\x04"
_BLOCK_BYTES = 2**20


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[Any]]:
    from xopen import xopen  # Late, since a served model reads no file and may lack it.

    # Opened without its name, so that the content tells the compression.
    with path.open("rb") as named, os.fdopen(named.fileno(), "rb", closefd=False) as file:
        member = _zipped_table(file, path) if file.peek().startswith(ZIP) else None
        # xopen knows bzip2 by three letters, with which a column's name may start too.
        plain = file if re.match(rb"BZh(?!\d(1AY&SY|\x17rE8P))", file.peek()) else None
        with member or plain or xopen(file, "rb", threads=0) as content:
            yield content


def _zipped_table(file: IO[bytes], path: Path) -> IO[bytes] | None:
    """The one file in an archive, or None if the archive is itself a workbook."""
    archive = zipfile.ZipFile(file)
    limits.check_unpacked(path, sum(member.file_size for member in archive.infolist()))
    names = [name for name in archive.namelist() if not re.search(r"/$|__MACOSX|(^|/)\.", name)]
    file.seek(0)
    if "[Content_Types].xml" in names or "mimetype" in names:
        return None
    if len(names) != 1:
        raise CsoptError(f"{path} holds {listing(names) or 'nothing'}; unpack the one to read.")
    if archive.getinfo(names[0]).flag_bits & 1:
        raise CsoptError(f"{path} has a password; unpack it first.")
    return archive.open(names[0])


def blocks_of_bytes(path: Path) -> Iterator[bytes]:
    """The unpacked content, in whole lines."""
    try:
        with _unpacked(path) as file:
            size = 0
            while block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
                limits.check_unpacked(path, size := size + len(block))
                yield block
    except CsoptError:
        raise
    except PermissionError:
        raise CsoptError(f"You have no permission to read {path}.") from None
    except Exception as error:  # noqa: BLE001 - each compression has errors of its own
        raise CsoptError(f"{path} is damaged or cut short ({error}). Copy it again.") from None


def seekable(path: Path) -> Path | io.BytesIO:
    """What a reader that jumps about needs: the file itself, or its content if it is packed."""
    start = next(blocks_of_bytes(path), b"")
    with path.open("rb") as file:
        packed = file.read(len(start)) != start
    return io.BytesIO(b"".join(blocks_of_bytes(path))) if packed else path


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """The file's text, with every kind of line end as a line feed."""
    try:
        with _unpacked(path) as file:
            yield io.TextIOWrapper(file, encoding)
    except UnicodeError as error:
        raise CsoptError(
            f"{path} is not {encoding} text ({error}). Name its encoding with "
            "dataset.encoding, or save it as UTF-8."
        ) from None


def read_line(text: TextIO, path: Path) -> str:
    line = text.readline(limits.LONGEST_LINE + 1)
    what = f"{path} has a line of at least {{}} characters"
    limits.check(what, len(line), limits.LONGEST_LINE, "Check that it is a table.")
    return line


def find_encoding(path: Path, given: str | None, trained: str | None, notes: Notes) -> str:
    """The encoding of a file. Reading all of it also checks that it is whole, and its size."""
    guessed = guess_encoding(blocks_of_bytes(path))
    name = given or guessed
    if name is None:
        raise CsoptError(
            f"{path} is not a table that csopt reads. Save it as CSV, Parquet, Excel, ARFF or "
            "LIBSVM; if it is text, name its encoding with dataset.encoding."
        )
    try:
        "".encode(name := codecs.lookup(name).name)
    except LookupError:
        raise CsoptError(f"dataset.encoding={given} is unknown; try utf-8 or cp1252.") from None
    if not (given or name.startswith(("utf", "ascii"))):
        name = trained if trained and not trained.startswith("utf") else name
        notes.repair(
            f"The file is not UTF-8 and was read as {name}; dataset.encoding overrides it."
        )
    return "utf-8-sig" if name in ("ascii", "utf-8") else name
