"""The model of a printed table, in which every cell is text already."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from sascsv.core.checksum import Json

MAX_ROWS, MAX_COLUMNS = 2000, 60  # Word allows 63 columns


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    is_indented: bool = False  # it is a level of the variable above it


@dataclass(frozen=True)
class JournalTable:
    title: str
    heads: Sequence[Sequence[str]]  # the lines of each column's head
    rows: Sequence[Row]
    footnotes: Sequence[str] = ()
    text_columns: int = 1  # the first columns, which are aligned left

    @property
    def fits_a_document(self) -> bool:
        return len(self.rows) <= MAX_ROWS and len(self.heads) <= MAX_COLUMNS

    def finished(self, title: str, footnotes: Sequence[str]) -> JournalTable:
        """Adds a title and footnotes, and removes the characters that no document may hold."""
        return JournalTable(
            one_line(title),
            [list(map(one_line, head)) for head in self.heads],
            [replace(row, cells=list(map(one_line, row.cells))) for row in self.rows],
            [one_line(note) for note in (*self.footnotes, *footnotes)],
            self.text_columns,
        )

    def to_json(self) -> Json:
        return asdict(self)

    @classmethod
    def from_json(cls, stated: Json) -> JournalTable:
        return replace(cls(**stated), rows=[Row(**row) for row in stated["rows"]])


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
