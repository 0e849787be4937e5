"""Code lists as people keep them: text, CSV or Excel, and always read as text."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pydantic import Field, model_validator

from sascsv.core.columns import Weight
from sascsv.core.errors import SasCsvError, error_context, nearest, wrap_os_errors
from sascsv.core.settings import Names, Settings
from sascsv.engine.code_lists.excel import Unreadable, read_sheets
from sascsv.engine.code_lists.patterns import (
    CODE_OR_PATTERN,
    DASH,
    Pattern,
    looks_like_pattern,
    parse_pattern,
)
from sascsv.engine.code_lists.weights import weights_of
from sascsv.formats.csv.header import filled, find_header, header_row
from sascsv.formats.text_files import read_lines
from sascsv.records.changes import FileState, state_of
from sascsv.records.record import is_from_a_study

_INVISIBLE = re.compile(r"[\u200b-\u200d\u2060\ufeff]")
# 6.818E+10, but not the real code 1E10.
_EXPONENT = re.compile(r"\d([.,]\d+[eE][-+]?|[eE][-+])\d+")
_IN_QUOTES = re.compile(r"""(['"])([^'"]*)\1""")
_BREAK = r"(?:[\r\n\v\u2028]|_x000D_)"  # inside a cell
_BROKEN_RANGE = re.compile(rf"(?:\s|{_BREAK})*({DASH})(?:\s|{_BREAK})*")
_CODE = CODE_OR_PATTERN
_WRAPPED = re.compile(rf"""=?(['"]?)({_CODE})\1[,;]?""")  # as pasted from a program or a formula
_SEVERAL = re.compile(rf"""['"]?{_CODE}(['"]?[,;] *['"]?{_CODE})+['"]?[,;]?""")
_TITLE = re.compile(rf"""(?!['"]?{_CODE}\W)\S+\s+\S""")
_COMMENT = re.compile(r"^\s*#.*|\s+# .*")
_EITHER = (
    "  patterns: true    # E11.x and E11* take any ending, and A-B is a range\n"
    "  patterns: false   # every code stands for itself"
)
_USUAL_HEADERS = ("code", "codes")

Rows = dict[int, list[str]]  # by line


class ListedCode(NamedTuple):
    code: str
    group: str = ""
    system: str = ""


Content = tuple[list[ListedCode], tuple[Weight, ...]]


class CodeList(Settings):
    file: str | None = None
    """A .txt file with a code on each line, or a .csv, .tsv or .xlsx file."""
    values: Names | None = None
    """The codes themselves, in place of a file."""
    column: str | None = None
    """The heading of the codes' column. Needed if the file has several."""
    sheet: str | None = None
    """The Excel sheet. Needed if several have content."""
    encoding: str = "utf-8"
    """The text file's encoding."""
    ignore_dots: bool | None = None
    """Match as if codes and data had no dots: E11.9 is E119. Needed for `E11.x` on such data."""
    pad: int | None = Field(default=None, ge=1, le=64)
    """Codes of digits alone get leading zeros up to this length."""
    patterns: bool | None = None
    """Whether `E11.x`, `E11*` and `250.00-250.93` are patterns. Needed if the list has any."""
    group: str | None = None
    """The heading of a column that sorts the codes into groups, such as conditions."""
    system: str | None = None
    """The heading of a column that gives each code's system, such as ICD 9 or 10."""

    weight: str | None = None
    """The heading of a column that gives each group's weight in a `score`."""
    replaces: str | None = None
    """The heading of a column that names the groups which do not count when this one occurs."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: object) -> object:
        if isinstance(value, str | list):
            return {"file" if isinstance(value, str) else "values": value}
        return value

    @model_validator(mode="after")
    def _one_origin(self) -> CodeList:
        if (self.file is None) == (self.values is None):
            raise ValueError("give either file or values")
        if self.values and (self.group or self.system):
            raise ValueError("group and system are columns of a file")
        if (self.weight and not self.group) or (self.replaces and not self.weight):
            raise ValueError("weight needs a group column, and replaces needs a weight column")
        return self

    @property
    def holds_data(self) -> bool:
        """Tells whether a study made the list, so that it holds data such as people's ids."""
        return bool(self.file and is_from_a_study(Path(self.file).expanduser()))

    def read(self) -> list[str]:
        """Returns the distinct codes, in the list's order."""
        return list(dict.fromkeys(entry.code for entry in self.entries()))

    def entries(self) -> list[ListedCode]:
        if self.file is None:
            found = self._cleaned(enumerate(self.values or [], 1), "entry")
            return list(dict.fromkeys(ListedCode(code) for _, code in found))
        return self._from_file()[0]

    def weights(self) -> tuple[Weight, ...]:
        return self._from_file()[1] if self.weight else ()

    def content(self) -> list[ListedCode | Weight]:
        """Returns all that counts in the list. A change to anything else redoes no query."""
        return [*self.entries(), *self.weights()]

    def _from_file(self) -> Content:
        path = Path(self.file or "").expanduser()
        with error_context(path), wrap_os_errors("read", path):
            return _cached_content(self.model_dump_json(), path.absolute(), state_of(path))

    def values_in_file(self) -> set[str]:
        """Returns every cell of a list that holds data, so that no message quotes one."""
        if not (self.file and self.holds_data):
            return set()
        with suppress(SasCsvError, OSError):
            rows = csv.reader(read_lines(Path(self.file).expanduser())[1:])
            return {
                part.strip()
                for row in rows
                for cell in row
                for part in (cell, *re.split(r"[,;\t\n]", cell))
            } - {""}
        return set()

    def content_of(self, path: Path) -> Content:
        is_excel = path.suffix.lower() in (".xlsx", ".xlsm", ".xls")
        rows, unit = (
            (self._excel_rows(path), "row") if is_excel else (self._text_rows(path), "line")
        )
        codes = self._cleaned(self._column(rows), unit)
        numbers = [number for number, _ in codes]
        groups, systems = (self._beside(rows, h, numbers, unit) for h in (self.group, self.system))
        entries = list(dict.fromkeys(map(ListedCode, (code for _, code in codes), groups, systems)))
        points, replaced = (self._beside(rows, h, numbers) for h in (self.weight, self.replaces))
        return entries, weights_of(groups, points, replaced) if self.weight else ()

    def _beside(
        self, rows: Rows, heading: str | None, numbers: list[int], unit: str = ""
    ) -> list[str]:
        """Returns the cells of another column in these rows.

        Texts that differ only in letter case all get the first spelling. With `unit`, the
        word for a row, no cell may be empty.
        """
        if heading is None:
            return [""] * len(numbers)
        found = self._heading(rows)
        names = [_plain(cell) for cell in rows[found[0]]] if found else []
        if (wanted := _plain(heading).casefold()) not in (
            folded := [name.casefold() for name in names]
        ):
            raise SasCsvError(f"there is no column {heading!r}.{nearest(heading, names)}")
        place, spellings, texts = folded.index(wanted), dict[str, str](), []
        for number in numbers:
            [cell] = rows[number][place : place + 1] or [""]
            if isinstance(cell, Unreadable):
                raise SasCsvError(cell)
            if not (text := _plain(cell)) and unit:
                raise SasCsvError(
                    f"{unit} {number} has a code, but no {heading}. Fill it in on every {unit}; "
                    "a merged cell counts only for its first."
                )
            text = re.sub(r"^(\d+)\.0$", r"\1", text)  # as a data frame exports a number
            texts.append(spellings.setdefault(text.casefold(), text))
        return texts

    def _cleaned(self, cells: Iterable[tuple[int, str]], unit: str) -> list[tuple[int, str]]:
        codes = []
        for number, cell in self._separated(cells):
            if isinstance(cell, Unreadable):
                raise SasCsvError(cell)
            code = _plain(cell)
            if self.file and (wrapped := _WRAPPED.fullmatch(code)):
                code = wrapped[2]
            if _EXPONENT.fullmatch(code):
                raise SasCsvError(
                    f"{unit} {number} holds {code}, a code that Excel turned into a number. "
                    "Its digits are lost. Enter it again in a cell formatted as text."
                )
            if self.patterns is None:
                self._refuse_pattern(code, f"{unit} {number}")
            self.pattern_of(code)
            if code.strip(".") if self.ignore_dots else code:
                codes.append((number, code.zfill(self.pad or 0) if code.isdecimal() else code))
        if not codes:
            raise SasCsvError("the code list is empty.")
        return codes

    def pattern_of(self, code: str) -> Pattern | None:
        return parse_pattern(code, self.pad) if self.patterns else None

    def _separated(self, cells: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        for number, cell in cells:
            if isinstance(cell, Unreadable):
                yield number, cell
                continue
            lines = re.split(
                _BREAK, _BROKEN_RANGE.sub(r"\1", cell) if re.search(_BREAK, cell) else cell
            )
            for line in lines:
                yield from (
                    (number, code) for code in (re.split("[,;]", line) if self.patterns else [line])
                )

    def _refuse_pattern(self, code: str, place: str) -> None:
        if _SEVERAL.fullmatch(code):
            how = "Give each its own line" if self.file else "Put brackets around a list"
            raise SasCsvError(f"{place} holds several codes. {how}, or add one of\n{_EITHER}")
        if looks_like_pattern(code):
            raise SasCsvError(
                f"{place} holds {code}, which may be a pattern. Add one of\n{_EITHER}"
            )

    def _text_rows(self, path: Path) -> Rows:
        lines = read_lines(path, self.encoding)
        if not any(line.strip() for line in lines):
            return {}
        if path.suffix.lower() == ".txt" and not self.column:
            return {n: _COMMENT.sub("", line).split("\t") for n, line in enumerate(lines, 1)}
        start = self._heading_line(lines)
        delimiter = find_header(lines[:200], None, start or 1).delimiter
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows, number = {}, 1
        for cells in reader:
            # An open quote would swallow the codes after it, up to the next quote or the end.
            if "".join(lines[number - 1 : reader.line_num]).count('"') % 2 and "\n" in "".join(
                cells
            ):
                raise SasCsvError(f"line {number} has a quote that is not closed.")
            rows[number], number = cells, reader.line_num + 1
        return rows

    def _heading_line(self, lines: list[str]) -> int | None:
        for number, line in enumerate(lines[:200], 1):
            if any(self._is_heading(cell.strip(' "')) for cell in re.split(r"[,;\t|\r\n]", line)):
                return number
        return None

    def _is_heading(self, cell: str) -> bool:
        wanted = (_plain(self.column).casefold(),) if self.column else _USUAL_HEADERS
        return _plain(cell).casefold() in wanted

    def _excel_rows(self, path: Path) -> Rows:
        sheets = {name: rows for name, rows in read_sheets(path).items() if rows}
        if self.sheet is not None:
            if self.sheet not in sheets:
                raise SasCsvError(f"there is no sheet {self.sheet!r}.{nearest(self.sheet, sheets)}")
            return sheets[self.sheet]
        if len(sheets) > 1:
            raise SasCsvError(f"it has the sheets {', '.join(sheets)}. Choose one with `sheet`.")
        return next(iter(sheets.values()), {})

    def _heading(self, rows: Rows) -> tuple[int, int] | None:
        """Returns the row number and column position of the codes' heading, or None."""
        used = islice(((number, cells) for number, cells in rows.items() if filled(cells)), 200)
        headings = (
            (number, place)
            for number, cells in used
            for place, cell in enumerate(cells)
            if self._is_heading(cell)
        )
        # A title may be the heading's own word; the table's heading is in the fuller row.
        return max(headings, key=lambda at: len(filled(rows[at[0]])), default=None)

    def _column(self, rows: Rows) -> list[tuple[int, str]]:
        used = {number: cells for number, cells in rows.items() if filled(cells)}
        if heading := self._heading(rows):
            start, place = heading
            width = len(used[start])
            if self.patterns and width == 1:
                return [(n, cell) for n, cells in used.items() if n > start for cell in cells]
            if wider := [n for n, cells in used.items() if n > start and filled(cells[width:])]:
                raise SasCsvError(
                    f"line {wider[0]} has more fields than the heading. Check its quotes."
                )
            return [(n, cells[place]) for n, cells in used.items() if n > start and cells[place:]]
        if self.column and used:
            names = used[header_row(rows)]
            raise SasCsvError(f"there is no column {self.column!r}.{nearest(self.column, names)}")
        if any(len(filled(cells)) > 1 for cells in used.values()):
            raise SasCsvError("it has several columns. Name the one with the codes with `column`.")
        return _without_title([(number, filled(cells)[0]) for number, cells in used.items()])


@lru_cache(64)
def _cached_content(settings: str, path: Path, state: FileState) -> Content:
    """Reads a code list's entries, which are cached while the file's state is unchanged.

    Each step that uses a list asks for it, and a workbook is slow to read.
    """
    return CodeList.model_validate_json(settings).content_of(path)


def _plain(cell: str) -> str:
    text = _INVISIBLE.sub("", cell).strip()
    return quoted[2].strip() if (quoted := _IN_QUOTES.fullmatch(text)) else text


def _without_title(cells: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Drops leading lines of several words as a title, if all the rest are clearly codes."""
    texts = [_plain(cell) for _, cell in cells]
    start = next(
        (n for n, text in enumerate(texts) if not _TITLE.match(text) or _SEVERAL.fullmatch(text)), 0
    )
    are_codes = (_WRAPPED.fullmatch(text) or _SEVERAL.fullmatch(text) for text in texts[start:])
    return cells[start:] if all(are_codes) else cells


def shorter_than_usual(codes: list[str]) -> int:
    """Counts the all-digit codes that may have lost their leading zeros."""
    lengths = [len(code) for code in codes if code.isdecimal()]
    return len(codes) - lengths.count(max(lengths)) if len(lengths) == len(codes) else 0
