"""Sizes past which input is refused, since it is more likely a mistake than a real task."""

from pathlib import Path

from csopt._base.errors import CsoptError

MOST_CLASSES = 500
MOST_CATEGORIES = 2_000_000
MOST_COLUMNS = 20_000
MOST_SPARSE_COLUMNS = 5_000_000
MOST_CELLS = 2_000_000_000
LONGEST_LINE = 16 * 2**20
MOST_UNPACKED_BYTES = 64 * 2**30
# Real tables shrink 3 to 100 times; only a small file may shrink more than this.
MOST_EXPANSION = 500
SMALL_UNPACKED_BYTES = 32 * 2**20
MOST_CELLS_A_BYTE = 50
SMALL_CELLS = 10_000_000


def check(what: str, count: int, limit: int, remedy: str) -> None:
    """Refuse a count past its limit. `what` has a {} where the count goes."""
    if count > limit:
        start, _, end = what.rpartition("{}")
        raise CsoptError(f"{start}{count:,}{end}; the limit is {limit:,}. {remedy}")


def check_shape(source: Path | str, n_rows: int, n_columns: int) -> None:
    remedy = "Keep fewer, or use a sparse matrix or a LIBSVM file."
    check(f"{source} has {{}} columns", n_columns, MOST_COLUMNS, remedy)
    check(f"{source} has at least {{}} cells", n_rows * n_columns, MOST_CELLS, "Use a sample.")


def most_unpacked(path: Path) -> int:
    return min(max(SMALL_UNPACKED_BYTES, MOST_EXPANSION * path.stat().st_size), MOST_UNPACKED_BYTES)


def check_unpacked(path: Path, n_bytes: int) -> None:
    remedy = "If it really is a table, unpack it first, or save it as CSV."
    check(f"{path} unpacks to at least {{}} bytes", n_bytes, most_unpacked(path), remedy)


def check_spread(path: Path, n_cells: int) -> None:
    """Refuse a small file that stands for a vast table, as a stray cell far down a sheet does."""
    limit = max(SMALL_CELLS, MOST_CELLS_A_BYTE * path.stat().st_size)
    remedy = "Remove any stray cells far from the table, or save it as CSV with every field."
    check(f"{path} is small, but spreads over at least {{}} cells", n_cells, limit, remedy)
