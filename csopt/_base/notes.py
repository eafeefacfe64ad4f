"""What was repaired in the data, and what the user should look at."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, TypeAlias

from csopt._base.errors import listing
from csopt._base.wording import counted

Kind: TypeAlias = Literal["repair", "warning", "hint"]

_MOST_EXAMPLES = 3
_LONGEST_EXAMPLE = 60


@dataclass(frozen=True)
class Note:
    kind: Kind
    text: str


@dataclass
class _Tally:
    unit: str
    count: int = 0
    columns: dict[str, None] = field(default_factory=dict)
    examples: dict[str, str | None] = field(default_factory=dict)
    """Each with its column."""
    rows: list[int] = field(default_factory=list)

    def __str__(self) -> str:
        where = f" in {listing(self.columns, 5)}" if self.columns else ""
        examples = f", such as {listing(self.examples)}" if self.examples else ""
        rows = f" (data row {', '.join(map(str, self.rows))})" if self.rows else ""
        return f"{counted(self.count, self.unit)}{where}{examples}{rows}"


class Notes:
    """Notes in order of arrival. One kind of repair is one note, however many chunks it spans."""

    def __init__(self) -> None:
        self._entries: dict[tuple[Kind, str, str], _Tally | None] = {}

    def repair(self, text: str) -> None:
        self._entries["repair", text, ""] = None

    def hint(self, text: str) -> None:
        self._entries["hint", text, ""] = None

    def warn(self, text: str) -> None:
        self._entries["warning", text, ""] = None

    def tally(
        self,
        kind: Kind,
        what: str,
        count: int,
        *,
        unit: str = "cell",
        column: str | None = None,
        examples: Iterable[str] = (),
        rows: Iterable[int] = (),
        remedy: str = "",
    ) -> None:
        """Add to a note that reads "`what`: 3 cells in 'age', such as '?'. `remedy`"."""
        if not count:
            return
        tally = self._entries.get((kind, what, remedy)) or _Tally(unit)
        self._entries[kind, what, remedy] = tally
        tally.count += int(count)
        if column is not None:
            tally.columns[column] = None
        tally.rows += islice(rows, _MOST_EXAMPLES - len(tally.rows))
        for example in examples:
            if len(tally.examples) >= _MOST_EXAMPLES:
                break
            tally.examples[shortened(example)] = column

    def include(self, others: "Notes", source: str = "") -> None:
        """Take over the notes about another file."""
        for (kind, what, remedy), tally in others._entries.items():
            self._entries[kind, f"{source}: {what}" if source else what, remedy] = tally

    def redact(self, shown: Callable[[str | None, str], str]) -> None:
        """`shown` is given a column and an example from it, and returns what may stay, if any."""
        for tally in filter(None, self._entries.values()):
            tally.examples = {shown(at, text): at for text, at in tally.examples.items()}
            tally.examples.pop("", None)

    def __iter__(self) -> Iterator[Note]:
        for (kind, what, remedy), tally in self._entries.items():
            yield Note(kind, f"{what}: {tally}. {remedy}".rstrip() if tally else what)


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_EXAMPLE else f"{text[:_LONGEST_EXAMPLE]}..."
