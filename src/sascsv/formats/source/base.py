"""An open input: its columns, and its rows in pieces that any thread can decode.

Between a reader and a writer a column is an Arrow array of one of two types, without nulls.
Text is `string`, and blank is "". All else is `float64` as SAS stores it, missing values too.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from sascsv.core.checksum import Checksum
from sascsv.core.columns import Column, ColumnFinder, find_columns
from sascsv.core.errors import CellError, PlacedError, SasCsvError, error_context
from sascsv.core.options import Declaration, Options, by_position
from sascsv.core.parallel import allowed_threads, ordered_map
from sascsv.core.unusual import Unusual
from sascsv.formats.sas7bdat.display import DisplayFormat

if TYPE_CHECKING:
    import pyarrow as pa

    from sascsv._kernel import MissingCodes, RowGroup
    from sascsv.core.shared_reads import Sharer
    from sascsv.formats.catalogs.definition import Catalog

Result = TypeVar("Result")
# Each piece costs some Python, and a request to the file system. Writers that share one pass
# over a file must cut it alike.
PIECE_BYTES = 2**22


class Piece(Protocol):
    """A run of consecutive rows. `rows` and `unusual` are known once it has been decoded."""

    unusual: Unusual
    missing_codes: MissingCodes  # those that `to_csv` left out of their cells

    @property
    def rows(self) -> int: ...
    def to_arrays(self) -> list[pa.Array]: ...
    def to_csv(self, delimiter: bytes, keep_missing_codes: bool, out: bytearray) -> int: ...
    def to_row_group(self, group: RowGroup) -> None: ...


class Source(ABC):
    has_parts = False
    spare_threads = 0  # where pieces do their own reading: they keep a slow file system busy
    types_are_certain = True  # false if it was opened for its start only, and later values count

    def __init__(self, path: Path, options: Options, columns: Sequence[Column]) -> None:
        if options.part and not self.has_parts:
            raise SasCsvError(
                "only SAS7BDAT and fixed-width text can be read in parts. Use --rows."
            )
        if options.part and options.rows:
            raise SasCsvError("--part and --rows cannot be combined. Use one of them.")
        self.path, self.options = path, options
        self.label = ""
        self.encoding = "utf-8"  # of its text as stored
        self.own_formats: Catalog | None = None  # if it comes with some
        self.total_rows: int | None = None  # in the whole file, if its metadata says
        self.details: dict[str, Any] = {}  # for `info` and the record
        self.unusual_file: Unusual = Counter()
        self.resources = ExitStack()
        # For formats that store a time. It is not the clock's, so that a rerun changes no byte.
        self.modified = next(p for p in (path, *path.parents) if p.exists()).stat().st_mtime

        names = [column.name for column in columns]
        self.positions = find_columns(names, options.columns) or list(range(len(names)))
        self.columns_in_file = len(names)
        self.row_bytes_in_file = sum(max(8, column.length) for column in columns) or 8
        declared = _declare(columns, options)
        self.declared_types = {
            names[position]: said.type
            for position, said in declarations(names, options).items()
            if said.type
        }
        # To declare a date is to ask for whole days.
        self._whole_days = {
            name for name, kind in self.declared_types.items() if kind == "date" and not options.raw
        }
        self.set_columns([declared[position] for position in self.positions])

        self.threads = options.threads or allowed_threads()
        self.on_progress: Callable[[float], None] = lambda fraction: None
        self.on_piece: Callable[[Piece], None] = lambda piece: None  # in order, once decoded
        self.sharer: Sharer | None = None  # if other writers read the file at the same time
        self.rows_read = 0
        self.unusual: Unusual = Counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.resources.close()

    @abstractmethod
    def pieces(self, size: int) -> Generator[tuple[Piece, float]]:
        """Pieces of about `size` bytes, each with the share of the work that it completes."""

    def set_columns(self, stored: list[Column]) -> None:
        """Sets `stored_columns`, and derives `columns`, the columns as they are written.

        Some columns are written as text in place of their numbers or codes.
        """
        self.stored_columns = stored
        self.columns = [Column(c.name, "text", c.label) if self._is_spelt(c) else c for c in stored]
        self._has_spelt = any(map(self._is_spelt, stored))

    def _is_spelt(self, column: Column) -> bool:
        if self.options.value_labels and column.value_labels:
            return True
        return column.type != "text" and self.declared_types.get(column.name) == "text"

    @property
    def changes_values(self) -> bool:
        """Tells whether some column is written otherwise than the kernel would write it."""
        return self._has_spelt or bool(self._whole_days)

    @property
    def reaches_the_end(self) -> bool:
        stop = self.options.rows and self.options.rows[1]
        return stop is None or (self.total_rows is not None and stop >= self.total_rows)

    def narrowed(self, keep: Sequence[int]) -> Self:
        """Returns a view of the same open file, with only the columns at these positions."""
        view = copy(self)
        view.positions = [self.positions[i] for i in keep]
        view.stored_columns = [self.stored_columns[i] for i in keep]
        view.columns = [self.columns[i] for i in keep]
        return view

    def track_checksum(self) -> Callable[[], Checksum | None]:
        """Starts checksumming the input. Call it before the rows are read.

        The function that it returns then gives the input's checksum, or None if that would take
        an extra read.
        """
        return lambda: None

    def finished(self, piece: Piece) -> None:  # noqa: B027
        """Sees each piece, in order, after it was decoded."""

    def prove(self) -> None:
        """Raises unless every row was read exactly once."""
        expected = self.total_rows
        is_partial = self.options.rows or self.options.part
        if expected is not None and not is_partial and self.rows_read != expected:
            raise SasCsvError(
                f"{self.rows_read:,} rows were read, and {expected:,} were expected. "
                "The file is damaged, or changed while it was read."
            )

    def map(self, work: Callable[[int, Piece], Result], size: int) -> Generator[Result]:
        """Runs `work(number, piece)` on threads. Yields the results in order, then proves them."""
        return self.map_runs(lambda number, run: work(number, run[0]), size, 1)

    def map_runs(
        self, work: Callable[[int, list[Piece]], Result], size: int, count: int
    ) -> Generator[Result]:
        """Works like `map`, but passes `count` consecutive pieces to each call of `work`."""

        def do(item: tuple[int, list[tuple[Piece, float]]]) -> tuple[list[Piece], float, Result]:
            number, run = item[0], [piece for piece, _ in item[1]]
            return run, item[1][-1][1], work(number, run)

        # A long run reads often, and holds much memory.
        spare = self.spare_threads if count == 1 else min(1, self.spare_threads)
        cores = self.sharer.cores if self.sharer else None
        self.rows_read, self.unusual = 0, self.unusual_file.copy()
        with error_context(self.path), closing(self.pieces(size)) as pieces:
            runs = enumerate(iter(lambda: list(islice(pieces, count)), []))
            try:
                with closing(ordered_map(do, runs, self.threads, spare, cores)) as results:
                    for run, share, result in results:
                        for piece in run:
                            self.rows_read += piece.rows
                            self.unusual.update(piece.unusual)
                            self.finished(piece)
                            self.on_piece(piece)
                        self.on_progress(share)
                        yield result
            except CellError as error:
                raise self._place(error) from None
            self.prove()

    def batches(self, size: int = 2**23) -> Iterator[list[pa.Array]]:
        return self.map(lambda _, piece: self.arrays(piece), size)

    def arrays(self, piece: Piece) -> list[pa.Array]:
        """Returns the piece's values, one array for each of `columns`."""
        arrays = piece.to_arrays()
        if self._whole_days:
            from sascsv.formats.values.sas_numbers import whole_days

            arrays = [
                whole_days(array, c, piece.unusual) if c.name in self._whole_days else array
                for array, c in zip(arrays, self.stored_columns, strict=True)
            ]
        if self.options.special_missing == "blank":
            from sascsv.formats.values.sas_numbers import blank_missing_codes

            arrays = blank_missing_codes(arrays, self.stored_columns, piece.unusual)
        if self._has_spelt:
            from sascsv.formats.values.labels import as_text

            arrays = [
                as_text(array, c, self.options.value_labels) if self._is_spelt(c) else array
                for array, c in zip(arrays, self.stored_columns, strict=True)
            ]
        return arrays

    def csv(self, piece: Piece, delimiter: bytes, out: bytearray) -> int:
        """Puts the piece's lines at the start of `out`, and returns their size."""
        keeps = self.options.missing_codes_in_csv == "keep"
        if not self.changes_values:
            return piece.to_csv(delimiter, keeps, out)
        from sascsv.formats.values.text import arrays_to_csv

        arrays = self.arrays(piece)
        size, piece.missing_codes = arrays_to_csv(
            arrays, self.columns, self.options.raw, delimiter, keeps, out, piece.unusual
        )
        return size

    def add_to_row_group(self, piece: Piece, group: RowGroup) -> None:
        if self.changes_values:
            from sascsv.formats.values.text import arrays_to_row_group

            arrays_to_row_group(self.arrays(piece), self.columns, group, piece.unusual)
        else:
            piece.to_row_group(group)

    def _place(self, error: CellError) -> PlacedError:
        part = self.options.part
        row = (self.options.rows or (0,))[0] + self.rows_read + error.row + 1
        within = f" of part {part[0]}/{part[1]}" if part and part[0] > 1 else ""
        return PlacedError(f"{self.path}: row {row}{within}, column {error.column}: {error}")


def declarations(names: Sequence[str], options: Options) -> dict[int, Declaration]:
    return by_position(options.declare, ColumnFinder(names).find)


def _declare(columns: Sequence[Column], options: Options) -> list[Column]:
    result = list(columns)
    for position, declared in declarations([c.name for c in columns], options).items():
        column = result[position]
        if declared.label is not None:
            column = replace(column, label=declared.label)
        if declared.format is not None:
            shown = DisplayFormat.parse(declared.format)
            if shown.name.startswith("$") != (column.type == "text") and any(shown):
                raise SasCsvError(
                    f"the format {shown} does not suit column {column.name}, which holds "
                    f"{column.type}. Formats for text, and only those, start with $."
                )
            keeps_type = column.type == "text" or shown.type == "number" or shown.suits(column.type)
            column = replace(
                column, format=str(shown), type=column.type if keeps_type else shown.type
            )
        if declared.partial and column.type == "number":
            raise SasCsvError(
                f"column {column.name} holds numbers, and `partial` is for dates that are read "
                "from text. For numbers, give it in a study's `tables` setting."
            )
        if declared.type == "text":  # numbers stay so as stored, and are then spelt out
            result[position] = column
            continue
        if declared.type and column.type == "text":
            raise SasCsvError(
                f"column {column.name} is stored as {column.type}, so it cannot be declared "
                f"{declared.type}. A study's `tables` setting converts between text and numbers."
            )
        result[position] = replace(column, type=declared.type or column.type)
    if options.raw:
        return [c if c.type == "text" else replace(c, type="number") for c in result]
    return result
