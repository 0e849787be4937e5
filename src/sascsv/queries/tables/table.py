"""What a query's table names stand for: typed Parquet files, and settings for their columns."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import Field

from sascsv.columns import Column, ColumnFinder, ColumnType
from sascsv.errors import SasCsvError, about, explaining
from sascsv.formats.records.changes import has_changed
from sascsv.formats.records.checksum import files_of
from sascsv.formats.records.record import required_record
from sascsv.formats.source.to_arrow import Shape
from sascsv.options import Declaration, by_position
from sascsv.settings import Names, Settings


@dataclass(frozen=True)
class ColumnSetting(Declaration):
    type: ColumnType | None = None
    """The type that the column gets in every dataset of the table."""
    label: str | None = None
    """Replaces the label."""
    format: str | None = None
    """Replaces the SAS format."""
    pad: Annotated[int, Field(ge=1, le=64)] | None = None
    """For text: values of digits alone get leading zeros up to this length."""
    also: Names | None = None
    """The names that it has in the datasets that lack this one."""


class Member(Settings):
    """A dataset, or a query's result."""

    name: str
    path: str
    date_order: Literal["dmy", "mdy"] | None = None  # for text that a table makes dates of
    named_by_data: bool = False  # its columns' names may be values, as after a transpose


class Table(Settings):
    name: str
    members: list[Member]
    columns: dict[str, ColumnSetting] = Field(default_factory=dict)
    stacked: bool = False  # then it gains source_dataset

    def settings_for(self, names: Sequence[str]) -> tuple[list[str], dict[int, ColumnSetting]]:
        """For one member's columns: their names in the table, and their settings by position."""
        renamed, places = list(names), {name.casefold(): p for p, name in enumerate(names)}
        for name, setting in self.columns.items():
            others = [places[o.casefold()] for o in setting.also or [] if o.casefold() in places]
            if others and name.casefold() not in places:
                renamed[others[0]] = name
        return renamed, by_position(self.columns, ColumnFinder(renamed).matching)

    def check_settings(self, names: Sequence[str]) -> None:
        """`names` are those of all its members. Each setting must be for one of them."""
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

    @classmethod
    def expected(cls, columns: list[Column]) -> MemberFiles:
        return cls(columns, Shape().schema(columns))

    @property
    def may_have_rows(self) -> bool:
        return not self.files or any(rows for _, rows in self.files)

    @classmethod
    def read(cls, path: Path) -> MemberFiles:
        with about(path), explaining("read", path):
            if has_changed(path, record := required_record(path)):
                raise SasCsvError("it has changed since it was made. Run snakemake again.")
            files = tuple((file, pq.read_metadata(file).num_rows) for file in files_of(path))
            return cls(list(record.columns), pq.read_schema(files[0][0]), files)
