"""What a query's table names stand for: typed Parquet files, and settings for their columns."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import Field

from sascsv.core.checksum import files_of
from sascsv.core.columns import Column, ColumnFinder, ColumnType
from sascsv.core.errors import SasCsvError, error_context, wrap_os_errors
from sascsv.core.options import Declaration, Partial, by_position
from sascsv.core.settings import Names, Settings
from sascsv.engine.tables.used_columns import used_among
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX, Shape
from sascsv.formats.source.to_arrow import arrow_schema
from sascsv.records.changes import has_changed
from sascsv.records.record import Record, required_record


@dataclass(frozen=True)
class ColumnSetting(Declaration):
    type: ColumnType | None = None
    """The type that the column gets in every dataset of the table."""
    label: str | None = None
    """Replaces the label."""
    format: str | None = None
    """Replaces the SAS format."""
    partial: Partial | None = None
    """For a date: reads `2013-07` and `2013` as the first or last day of that period."""
    pad: Annotated[int, Field(ge=1, le=64)] | None = None
    """For text: values of digits alone get leading zeros up to this length."""
    also: Names | None = None
    """Other names for this column, used in datasets that have no column of this name."""


class Member(Settings):
    """A dataset, or a query's result."""

    name: str
    path: str
    stands_for: str | None = None  # the dataset's Parquet output, if this is a copy in its place
    date_order: Literal["dmy", "mdy"] | None = None  # for text that a table makes dates of
    named_by_data: bool = False  # its columns' names may be values, as after a transpose
    used: list[str] | None = None  # if the query needs only the columns that these texts name


class Table(Settings):
    name: str
    members: list[Member]
    columns: dict[str, ColumnSetting] = Field(default_factory=dict)
    stacked: bool = False  # then it gains source_dataset

    def settings_for(self, names: Sequence[str]) -> tuple[list[str], dict[int, ColumnSetting]]:
        """Returns the table's names for one member's columns, and their settings by position."""
        renamed, places = list(names), {name.casefold(): p for p, name in enumerate(names)}
        for name, setting in self.columns.items():
            others = [places[o.casefold()] for o in setting.also or [] if o.casefold() in places]
            if others and name.casefold() not in places:
                renamed[others[0]] = name
        return renamed, by_position(self.columns, ColumnFinder(renamed).matching)

    def check_settings(self, names: Sequence[str]) -> None:
        """Raises unless each setting applies to one of `names`, the columns of all members."""
        others = {name: setting.also for name, setting in self.columns.items() if setting.also}
        finder = ColumnFinder(list(dict.fromkeys([*names, *others])))
        for pattern in [*self.columns, *(other for also in others.values() for other in also)]:
            finder.find(pattern)
        for pattern in filter(glob.has_magic, [*others, *(o for a in others.values() for o in a)]):
            raise SasCsvError(f"`also` pairs single columns, and {pattern!r} is a pattern.")


@dataclass(frozen=True)
class MemberFiles:
    """A member's columns and files. Before it has been made, it has no files."""

    columns: list[Column]
    schema: pa.Schema
    files: tuple[tuple[Path, int], ...] = ()  # with their row counts
    unused: Sequence[Column] = ()  # its columns that the query has no need of
    partitions: Sequence[Member] = ()  # that hold its rows, if it is a result that only stacks them

    @classmethod
    def expected(cls, columns: list[Column]) -> MemberFiles:
        return cls(columns, arrow_schema(columns, Shape()))

    @property
    def may_have_rows(self) -> bool:
        return not self.files or any(rows for _, rows in self.files)

    def reaches(self, name: str, least: float) -> bool:
        """Tells from the files' statistics whether a column has a number that large."""
        for footer in (pq.read_metadata(file) for file, _ in self.files):
            if name in (names := footer.schema.names):
                groups = map(footer.row_group, range(footer.num_row_groups))
                found = (group.column(names.index(name)).statistics for group in groups)
                if any(own and own.has_min_max and own.max >= least for own in found):
                    return True
        return False

    @classmethod
    def read(cls, path: Path, used: Sequence[str] | None = None) -> MemberFiles:
        with error_context(path), wrap_os_errors("read", path):
            if has_changed(path, record := required_record(path)):
                raise SasCsvError("it has changed since it was made. Run snakemake again.")
            files = tuple((file, pq.read_metadata(file).num_rows) for file in files_of(path))
            schema, columns = pq.read_schema(files[0][0]), list(record.columns)
        if partitions := partitions_of(path, record):
            files = tuple(file for each in partitions for file in cls.read(Path(each.path)).files)
        if used is None:
            return cls(columns, schema, files, partitions=partitions)
        # The query sees the same table, whatever else the file holds.
        names = [column.name for column in record.source_columns or columns]
        kept, real = set(used_among(names, used)), set(names)
        if not kept <= set(schema.names):
            raise SasCsvError(f"{path}: it lacks a column that is needed. Run snakemake again.")
        fields = kept | ({name + MISSING_CODE_SUFFIX for name in kept} - real)
        return cls(
            [column for column in columns if column.name in kept],
            pa.schema(field for field in schema if field.name in fields),
            files,
            [column for column in record.source_columns or columns if column.name not in kept],
        )


def partitions_of(stored: Path, record: Record) -> list[Member]:
    return [
        Member(name=name, path=os.path.normpath(stored.parent / path))
        for name, path in record.partitions.items()
    ]


def files_behind(members: Sequence[Member]) -> list[Path]:
    """Returns their own files, and the partitions of those that are stored as partitions."""
    paths = [Path(member.path) for member in members]
    return paths + [Path(m.path) for p in paths for m in partitions_of(p, required_record(p))]
