"""Stacks datasets into one table, by column name and ignoring case."""

from __future__ import annotations

import glob
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from sascsv.core.columns import SOURCE_DATASET, Column, ColumnType, merged_categories
from sascsv.core.errors import SasCsvError
from sascsv.core.options import Partial
from sascsv.core.value_labels import agreed
from sascsv.engine.database import literal, quoted, read_parquet
from sascsv.engine.tables.casts import (
    SQL_TYPES,
    converted,
    from_calendar_digits,
    padded,
    within_calendar,
)
from sascsv.engine.tables.relation import (
    OWN_PREFIX,
    ROW,
    ROW_BITS,
    Relation,
    listed,
)
from sascsv.engine.tables.table import ColumnSetting, Member, MemberFiles, Table
from sascsv.formats.sas7bdat.display import zero_pad
from sascsv.formats.source.from_arrow import columns_of
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX
from sascsv.formats.source.to_arrow import ARROW_TYPES
from sascsv.formats.values.sas_numbers import FIRST_YYYYMMDD

Load = Callable[[Member], MemberFiles]
# Makes a parser known to DuckDB, and returns its name there.
Register = Callable[[Member, MemberFiles, str, ColumnType, Partial | None], str]
VALUE = '"_$value"'  # stands for any column in an expression
_NO_SETTING, _MOST_CANDIDATES = ColumnSetting(), 50


@dataclass(frozen=True)
class Passed:
    """The fields of a stack that a file supplies unchanged. The other fields are missing."""

    stored: dict[str, str]  # a field's name in the file
    constants: dict[str, str]

    def over(self, inner: Passed) -> Passed:
        """Combines this mapping with `inner`, for when its file is itself a stack."""
        return Passed(
            {key: inner.stored[name] for key, name in self.stored.items() if name in inner.stored},
            {key: inner.constants[n] for key, n in self.stored.items() if n in inner.constants}
            | self.constants,
        )


@dataclass(frozen=True)
class StoredColumn:
    """One file's version of a column."""

    path: Path
    name: str  # in the file
    sql: str  # turns a stored VALUE into the table's


@dataclass(frozen=True)
class _Found:
    """One dataset's version of a column."""

    table: Table
    dataset: str
    name: str  # in the table
    stored: Column
    held_as: str
    stores_missing_codes: bool
    setting: ColumnSetting
    is_yyyymmdd: bool  # its numbers are years, months and days, not counts of days

    @property
    def type(self) -> ColumnType:
        return self.setting.type or ("text" if self.setting.pad else self.stored.type)

    @property
    def stays_number(self) -> bool:
        return self.held_as != self.stored.type and not self.setting.type

    @property
    def is_parsed(self) -> bool:
        return self.held_as == "text" and self.type != "text"

    def expression(self, wanted: str, value: str = "") -> str:
        value, held_as = value or quoted(self.stored.name), self.held_as
        place = f"column {self.stored.name} of {self.dataset}"
        if self.is_yyyymmdd:
            value, held_as = from_calendar_digits(value, self.setting.partial, place), "date"
        elif held_as == "number" and wanted in ("date", "datetime"):
            value = within_calendar(
                value, "datetime" if self.stored.type == "datetime" else wanted, place
            )
        value = converted(value, self.stored, held_as, wanted, self.dataset)
        if wanted == "text" and self.stores_missing_codes:
            value = f"coalesce('.' || {self.missing_codes}, {value})"
        return padded(value, self.setting.pad)

    @property
    def missing_codes(self) -> str | None:
        if self.is_parsed:
            return f"nullif(regexp_extract({quoted(self.stored.name)}, '^ *[.]([A-Z_]) *$', 1), '')"
        return quoted(self.stored.name + MISSING_CODE_SUFFIX) if self.stores_missing_codes else None


@dataclass(frozen=True)
class _Layer:
    member: Member
    stored: MemberFiles
    found: dict[str, _Found]  # by case-folded name

    def types(self) -> dict[str, ColumnType]:
        """Returns the types of all its columns, by name."""
        unused = {column.name: column.type for column in self.stored.unused}
        return {found.name: found.type for found in self.found.values()} | unused


class Stack:
    """Tables stacked into one.

    If the tables are only part of a stack, `among` gives the columns of the whole.
    """

    def __init__(
        self, tables: Sequence[Table], load: Load, among: Sequence[Column] | None = None
    ) -> None:
        self._load = load
        self._layers: list[_Layer] = []
        self._versions: dict[str, list[_Found]] = {}
        for table in tables:
            self._add(table, load, is_whole=among is None)
        if clashes := [_clash(v) for v in self._versions.values() if len({f.type for f in v}) > 1]:
            raise SasCsvError("\n".join(clashes))
        columns = {column.name.casefold(): replace(column, absent_in={}) for column in among or ()}
        for key, versions in self._versions.items():
            column, whole = _merged(versions), columns.get(key)
            # Leading zeros decide what a code matches, so each part takes them from the whole.
            if whole and (zero_pad(whole) or zero_pad(column)):
                column = replace(column, format=whole.format)
            columns[key] = column
        self._columns = columns
        self._note_absences()
        self._names_datasets = len(tables) > 1 or any(table.stacked for table in tables)
        if self._names_datasets:
            label = "The dataset that the row came from"
            column = columns.pop(SOURCE_DATASET, Column(SOURCE_DATASET, "text", label))
            columns[SOURCE_DATASET] = replace(column, absent_in={})

    def _add(self, table: Table, load: Load, is_whole: bool) -> None:
        all_names: dict[str, None] = {}
        for member in table.members:
            stored, found = load(member), dict[str, _Found]()
            columns, missing_codes = columns_of(stored.schema, stored.columns)
            doubles = {f.name for f in stored.schema if f.type == ARROW_TYPES["number"]}
            all_names |= dict.fromkeys(column.name for column in (*columns, *stored.unused))
            names, settings = table.settings_for([column.name for column in columns])
            for position, (name, column) in enumerate(zip(names, columns, strict=True)):
                key = name.casefold()
                if key in found or key == "file_row_number" or key.startswith(OWN_PREFIX):
                    raise SasCsvError(f"{member.name} has a column {name} whose name is taken.")
                setting = settings.get(position, _NO_SETTING)
                may_be_yyyymmdd = setting.type in ("date", "datetime") and column.type == "number"
                if (
                    may_be_yyyymmdd and setting.type == "datetime"
                ):  # seconds since 1963 have 9 digits
                    may_be_yyyymmdd = not stored.reaches(column.name, 10**8)
                found[key] = _Found(
                    table,
                    member.name,
                    name,
                    column if stored.may_have_rows else replace(column, absent_in={}),
                    "number" if column.name in doubles else column.type,
                    column.name in missing_codes,
                    setting,
                    may_be_yyyymmdd
                    and bool(setting.partial or stored.reaches(column.name, FIRST_YYYYMMDD)),
                )
                self._versions.setdefault(key, []).append(found[key])
            self._layers.append(_Layer(member, stored, found))
        if is_whole:
            table.check_settings(list(all_names))

    def _note_absences(self) -> None:
        count = len(self._layers)
        uneven = {key: found for key, found in self._versions.items() if len(found) < count}
        if not uneven:
            return
        holders: dict[str, set[str]] = {}
        for layer in self._layers:
            for name in layer.types():
                holders.setdefault(name.casefold(), set()).add(layer.member.name)
        for layer in (layer for layer in self._layers if layer.stored.may_have_rows):
            own = [
                pair for pair in layer.types().items() if len(holders[pair[0].casefold()]) < count
            ]
            for key in uneven.keys() - layer.found.keys():
                column = self._columns[key]
                # Its other name would be of the same type, and never stand beside it.
                others = (
                    name
                    for name, kind in own[:_MOST_CANDIDATES]
                    if kind == column.type and holders[key].isdisjoint(holders[name.casefold()])
                )
                absent = column.absent_in | {layer.member.name: next(others, "")}
                self._columns[key] = replace(column, absent_in=absent)

    def relation(self, view: str) -> Relation:
        def names(test: Callable[[list[_Found]], bool]) -> frozenset[str]:
            return frozenset(self._columns[k].name for k, v in self._versions.items() if test(v))

        absent = {
            c.name for k, c in self._columns.items() if k not in self._versions and c.type != "text"
        }
        return Relation(
            view,
            list(self._columns.values()),
            names(lambda v: v[0].type != "text" and any(f.missing_codes for f in v)) | absent,
            names(lambda v: any(f.stays_number for f in v)),
            [layer.member.name for layer in self._layers],
            tuple(rows for layer in self._layers for _, rows in layer.stored.files),
            [self._columns[key].name for key in self._versions],
        )

    def sql(
        self, relation: Relation, register: Register, replaced: Mapping[Path, Path] | None = None
    ) -> str:
        """Returns its SELECT. For a file that is `replaced`, it reads the rows picked from it."""
        return "\nUNION ALL\n".join(self._selects(relation, register, 0, replaced or {}))

    def paths(self) -> list[Path]:
        """Returns the file behind each of a relation's `file_rows`."""
        return [path for layer in self._layers for path, _ in layer.stored.files]

    def schemas_by_file(self) -> dict[Path, pa.Schema]:
        layers = (layer.stored for layer in self._layers)
        return {path: stored.schema for stored in layers for path, _ in stored.files}

    def stored_columns(
        self, relation: Relation, columns: Sequence[Column]
    ) -> dict[Column, list[StoredColumn]] | None:
        """Returns where the columns lie, or None unless each follows from one stored column."""
        found: dict[Column, list[StoredColumn]] = {column: [] for column in columns}
        for layer in self._layers:
            if layer.stored.partitions or not layer.stored.files:
                return None
            for column in columns:
                version = layer.found.get(column.name.casefold())
                if column.name == SOURCE_DATASET or (version and version.missing_codes):
                    return None
                if version:
                    sql = version.expression(relation.type_in_sql(column), VALUE)
                    name, files = version.stored.name, layer.stored.files
                    found[column] += [StoredColumn(path, name, sql) for path, _ in files]
        return found

    def files(self, relation: Relation) -> list[tuple[Path, Passed | None]]:
        """Returns the files in the order of their numbers in ROW, each with its `Passed`.

        A file whose values must be converted has None instead.
        """
        found: list[tuple[Path, Passed | None]] = []
        for layer in self._layers:
            passed = self._passed(relation, layer)
            if partitions := list(layer.stored.partitions):
                inner = Stack([Table(name="", members=partitions, stacked=True)], self._load)
                parts = inner.files(inner.relation(""))
                found += [(path, passed and own and passed.over(own)) for path, own in parts]
            else:
                found += [(path, passed) for path, _ in layer.stored.files]
        return found

    def _passed(self, relation: Relation, layer: _Layer) -> Passed | None:
        stored = {}
        for key, version in layer.found.items():
            column, name = self._columns[key], version.stored.name
            if version.is_parsed or version.expression(relation.type_in_sql(column)) != quoted(
                name
            ):
                return None
            stored[column.name] = name
            if version.stores_missing_codes:
                stored[column.name + MISSING_CODE_SUFFIX] = name + MISSING_CODE_SUFFIX
        is_named = self._names_datasets and SOURCE_DATASET not in layer.found
        return Passed(stored, {SOURCE_DATASET: layer.member.name} if is_named else {})

    def _selects(
        self, relation: Relation, register: Register, first: int, replaced: Mapping[Path, Path]
    ) -> list[str]:
        """Returns one SELECT for each file. The files' numbers in ROW start at `first`."""
        selects: list[str] = []
        for layer in self._layers:
            fields = self._fields(relation, layer, register)
            if partitions := list(layer.stored.partitions):
                inner = Stack([Table(name="", members=partitions, stacked=True)], self._load)
                parts = inner._selects(inner.relation(""), register, first + len(selects), {})
                selects += [f"SELECT {listed(fields)}, {ROW} FROM (\n{part})" for part in parts]
                continue
            # A star keeps the SQL short, and keeps names that were made from data out of it.
            if fields == list(map(quoted, layer.stored.schema.names)) and not layer.member.used:
                fields = ["*"]
            for path, _ in layer.stored.files:
                row = f"file_row_number + ({first + len(selects)}::BIGINT << {ROW_BITS})"
                rows = read_parquet(replaced.get(path, path))
                selects.append(f"SELECT {listed(fields)}, {row} AS {ROW}\nFROM {rows}")
            if not layer.stored.files:
                stand_in = quoted(layer.member.path)
                selects.append(f"SELECT {listed(fields)}, 0::BIGINT AS {ROW} FROM {stand_in}")
        return selects

    def _fields(self, relation: Relation, layer: _Layer, register: Register) -> list[str]:
        fields = []
        for key, column in self._columns.items():
            wanted, version = relation.type_in_sql(column), layer.found.get(key)
            if version and version.is_parsed:
                parser = register(
                    layer.member,
                    layer.stored,
                    version.stored.name,
                    column.type,
                    version.setting.partial,
                )
                value = f"{parser}({quoted(version.stored.name)})"
                value = converted(value, column, column.type, wanted, version.dataset)
            elif version:
                value = version.expression(wanted)
            elif key == SOURCE_DATASET and self._names_datasets:
                value = literal(layer.member.name)
            else:
                value = f"NULL::{SQL_TYPES[wanted]}"
            fields.append(_named(value, column.name))
            if column.name in relation.with_missing_codes:
                missing_codes = (version and version.missing_codes) or "NULL::VARCHAR"
                fields.append(_named(missing_codes, column.name + MISSING_CODE_SUFFIX))
        return fields


def _named(value: str, name: str) -> str:
    return value if value == quoted(name) else f"{value} AS {quoted(name)}"


def _merged(versions: Sequence[_Found]) -> Column:
    """Merges a column's versions: the first name, label and format, and the greatest length."""
    first = versions[0]
    if len(versions) == 1 and first.setting is _NO_SETTING:
        return first.stored
    alike = [found.stored for found in versions if found.stored.type == first.type]
    column = alike[0] if alike else Column(first.stored.name, first.type)
    labels = [f.setting.label for f in versions] + [f.stored.label for f in versions]
    formats = [f.setting.format for f in versions] + [c.format for c in alike]
    return replace(
        column,
        name=first.name,
        label=next(filter(None, labels), ""),
        format=next(filter(None, formats), ""),
        length=max((c.length for c in alike), default=0),
        value_labels=agreed([c.value_labels for c in alike]),
        absent_in={k: v for found in versions for k, v in found.stored.absent_in.items()},
        **merged_categories(alike),
    )


def _clash(versions: Sequence[_Found]) -> str:
    examples = {found.type: found for found in reversed(versions)}
    name = versions[0].name
    seen = ", and ".join(f"{kind} in {found.dataset}" for kind, found in sorted(examples.items()))
    wanted = next(kind for kind in ("text", "datetime", "date", "time") if kind in examples)
    setting, advice = f"type: {wanted}", ""
    if wanted == "text" and "number" in examples:
        pad = zero_pad(examples["number"].stored)
        if pad := pad or examples["text"].stored.length:
            setting += f", pad: {min(pad, 64)}"
            advice = "\n  (pad restores leading zeros. Leave it out if the codes vary in length.)"
    key = name if re.fullmatch(r"\w+", name) else json.dumps(name)
    line = f"columns: {{{key}: {{{setting}}}}}"
    tables = list({found.table.name: found.table for found in versions}.values())
    if len(tables) == 1 and not glob.has_magic(tables[0].name):
        place = f"tables.{tables[0].name}"
        return f"column {name} is {seen}. Settle it under {place} with:\n  {line}{advice}"
    members = json.dumps([member.name for table in tables for member in table.members])
    return (
        f"column {name} is {seen}. Settle it in a table of their own, and query that:\n"
        f"  tables: {{stacked: {{datasets: {members}, {line}}}}}{advice}"
    )
