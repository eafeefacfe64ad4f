"""From a path to bytes and text, whatever the compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from csopt._base import CsoptError, Notes, choices_hint, limits, listing

_BLOCK_BYTES = 2**20
_SAMPLE_BYTES = 2**16
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_OTHER_SCRIPTS = ["cp1251", "cp932", "gb18030", "cp949", "big5", "cp1253", "cp1255", "cp1256"]
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


def existing_file(path: Path | str) -> Path:
    path = Path(path).expanduser()
    try:
        if path.is_file():
            if not path.stat().st_size:
                raise CsoptError(f"{path} is empty. Export it again.")
            return path
        if path.exists():
            kind = "a folder" if path.is_dir() else "a pipe or device"
            raise CsoptError(f"{path} is {kind}; name one file that holds the table.")
        others = sorted(other.name for other in path.parent.glob(f"[!.]*{path.suffix}"))
    except (OSError, ValueError) as error:
        if isinstance(error, CsoptError):
            raise
        raise CsoptError(f"Cannot read {path}: {error}.") from None
    hint = choices_hint(path.name, others) if others else f"The working folder is {Path.cwd()}."
    raise CsoptError(f"There is no file {path}. {hint}")


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """The file's content, unpacked. Its first bytes tell the compression, never its name."""
    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(path.open("rb"))
            start = file.peek(10)[:10]
            if start.startswith(b"\x1f\x8b"):
                file = gzip.GzipFile(fileobj=file)
            elif re.match(rb"BZh\d(1AY&SY|\x17rE8P)", start):
                file = bz2.BZ2File(file)
            elif start.startswith(b"\xfd7zXZ"):
                file = lzma.LZMAFile(file)  # noqa: SIM115 - entered below
            elif start.startswith(b"\x28\xb5\x2f\xfd"):
                file = pa.CompressedInputStream(file, "zstd")
            elif start.startswith(b"PK\x03\x04"):
                file = _only_member(stack.enter_context(zipfile.ZipFile(file)), path) or file
            yield stack.enter_context(file)
    except PermissionError:
        raise CsoptError(f"You have no permission to read {path}.") from None
    except (OSError, *_DAMAGE) as error:
        raise CsoptError(f"{path} is damaged or cut short ({error}). Copy it again.") from None


def _only_member(archive: zipfile.ZipFile, path: Path) -> Any:
    """The table in an archive, or None if the archive is itself a workbook."""
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.check_unpacked(path, path.stat().st_size, unpacked)
    names = [name for name in archive.namelist() if not re.search(r"/$|__MACOSX|(^|/)\.", name)]
    if "[Content_Types].xml" in names or "mimetype" in names:
        assert archive.fp is not None
        archive.fp.seek(0)
        return None
    if len(names) != 1:
        raise CsoptError(f"{path} holds {listing(names) or 'nothing'}; unpack the one to read.")
    if archive.getinfo(names[0]).flag_bits & 1:
        raise CsoptError(f"{path} has a password; unpack it first.")
    return archive.open(names[0])


def blocks_of_bytes(path: Path) -> Iterator[bytes]:
    packed, unpacked = path.stat().st_size, 0
    with open_bytes(path) as file:
        while block := file.read(_BLOCK_BYTES):
            if (unpacked := unpacked + len(block)) > packed:
                limits.check_unpacked(path, packed, unpacked)
            yield block


def first_bytes(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(_SAMPLE_BYTES)


def seekable(path: Path) -> Path | io.BytesIO:
    """What a reader that jumps about needs: the file itself, or its content if it is packed."""
    start = first_bytes(path)
    with path.open("rb") as file:
        packed = file.read(len(start)) != start
    return io.BytesIO(b"".join(blocks_of_bytes(path))) if packed else path


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """The file's text, with every kind of line end as a line feed."""
    with open_bytes(path) as file:
        try:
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


def find_encoding(path: Path, given: str | None, likely: str | None, notes: Notes) -> str:
    """The encoding of the whole file. `likely` is tried if it is not Unicode."""
    foreign = _not_utf8(path)
    if given is not None:
        try:
            "".encode(str(given))
        except LookupError:
            raise CsoptError(
                f"dataset.encoding={given} is unknown; try utf-8, cp1252, cp1251 or shift_jis."
            ) from None
        name = codecs.lookup(str(given)).name
        return "utf-8-sig" if name == "utf-8" else name
    start = first_bytes(path)
    if marked := [name for mark, name in _MARKS if start.startswith(mark)]:
        return marked[0]
    for name, high, low in (("utf-16-le", 1, 0), ("utf-16-be", 0, 1)):
        if start[high::2].count(0) > len(start) / 5 > 10 * start[low::2].count(0):
            return name
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", start)) > len(start) / 50 or not start.strip(b"\0"):
        raise CsoptError(
            f"{path} is not a table that csopt reads. Save it as CSV, Parquet, Excel, ARFF or "
            "LIBSVM."
        )
    if not foreign:
        return "utf-8-sig"
    name = _legacy_encoding(foreign, likely)
    notes.repair(f"The file is not UTF-8 and was read as {name}; dataset.encoding overrides that.")
    return name


def _not_utf8(path: Path) -> bytes:
    """Lines with letters beyond ASCII, if the file is not UTF-8. Reading it all checks its size."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    sample = b""
    for block in blocks_of_bytes(path):
        try:
            if not sample:
                decoder.decode(block)
        except UnicodeDecodeError:
            lines = [line for line in block.splitlines() if not line.isascii()] or [b"\xff"]
            sample = b"\n".join(lines[1:-1][:500] if len(lines) > 500 else lines)
    return sample or decoder.getstate()[0]


def _legacy_encoding(sample: bytes, likely: str | None) -> str:
    if likely and not likely.startswith("utf") and _decodes(sample, likely):
        return likely
    # Latin letters with accents stand alone among ASCII; other scripts come in runs.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if sum(map(len, runs)) > 1.7 * len(runs):
        from charset_normalizer import from_bytes

        if (best := from_bytes(sample, cp_isolation=_OTHER_SCRIPTS).best()) is not None:
            return best.encoding
    return "cp1252" if _decodes(sample, "cp1252") else "latin-1"


def _decodes(sample: bytes, encoding: str) -> bool:
    try:
        sample.decode(encoding)
    except (UnicodeError, LookupError):
        return False
    return True
