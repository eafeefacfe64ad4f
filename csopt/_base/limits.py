"""Sizes past which input is refused, since it is more likely a mistake than a real task."""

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
SMALL_UNPACKED_BYTES = 128 * 2**20


def check(what: str, count: int, limit: int, remedy: str) -> None:
    """Refuse a count past its limit. `what` has a {} where the count goes."""
    if count > limit:
        start, _, end = what.rpartition("{}")
        raise CsoptError(f"{start}{count:,}{end}; the limit is {limit:,}. {remedy}")


def check_shape(source: object, n_rows: int, n_columns: int) -> None:
    check(
        f"{source} has {{}} columns",
        n_columns,
        MOST_COLUMNS,
        "Keep fewer, or use a sparse matrix or a LIBSVM file.",
    )
    check(f"{source} has at least {{}} cells", n_rows * n_columns, MOST_CELLS, "Use a sample.")


def check_unpacked(source: object, packed: int, unpacked: int) -> None:
    check(
        f"{source} unpacks to at least {{}} bytes",
        unpacked,
        min(max(SMALL_UNPACKED_BYTES, MOST_EXPANSION * packed), MOST_UNPACKED_BYTES),
        "If it really is a table, unpack it first.",
    )
