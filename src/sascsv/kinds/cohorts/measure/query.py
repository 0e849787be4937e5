"""Keeps each row of `from`, and adds a column for each entry."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pydantic import Field

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError, prefixed
from sascsv.engine.database import literal, quoted
from sascsv.engine.run.context import Context
from sascsv.engine.run.exact_sums import ExactSum, plan_sums
from sascsv.engine.sql.condition import Condition
from sascsv.engine.tables.days import bounds, date_column, day_number, in_words
from sascsv.engine.tables.relation import ROW, Relation, Result, listed
from sascsv.engine.tables.used_columns import ALL, texts_in
from sascsv.kinds.base import Query
from sascsv.kinds.cohorts.measure.entry import MeasureEntry
from sascsv.kinds.cohorts.measure.outputs import Outputs
from sascsv.kinds.cohorts.measure.windows import Cell, by_pairs, by_sorting
from sascsv.kinds.pairs.keys import Keys, find_keys, has_key, most_per_key

_FEW_JOINS = 10
_FEW_PER_KEY = 40  # up to this many rows for a key, to try every pair is quicker than to sort


@dataclass
class _Side:
    """A table, and the expressions over it that the cells need."""

    table: Relation
    prefix: str
    fields: dict[str, str] = field(default_factory=dict)

    def named(self, expression: str) -> str:
        return self.fields.setdefault(expression, f"{self.prefix}{len(self.fields)}")

    def day(self, column: Column) -> str:
        return self.named(day_number(self.table, column))

    def select(self, keys: Sequence[Column], *more: str) -> str:
        own = [f"{quoted(key.name)} AS _$key{n}" for n, key in enumerate(keys)]
        own += [f"{value} AS {name}" for value, name in self.fields.items()]
        return f"SELECT {listed([*own, *more])} FROM {self.table.view}"


@dataclass
class _Scan:
    """The measure entries that share a table and keys."""

    rows: _Side
    events: _Side
    keys: Keys
    cells: list[Cell] = field(default_factory=list)


class Measure(Query):
    index: str
    """The date column of `from` that the windows count from."""
    add: dict[str, MeasureEntry] = Field(min_length=1)
    """The new columns, by name."""

    @property
    def uses_person(self) -> bool:
        return not all(entry.keys for entry in self.add.values())

    def reads(self, known: Sequence[str]) -> list[str]:
        return [*(entry.table for entry in self.add.values()), *super().reads(known)]

    def row_expressions(self) -> list[str]:
        return [*super().row_expressions(), *(e.where for e in self.add.values() if e.where)]

    def columns_used(self, table: str) -> list[str]:
        texts, named = super().columns_used(table), super().reads([])
        if ALL in texts or table.casefold() in map(str.casefold, [*self.from_, *named]):
            return texts
        own = [e.model_dump() for e in self.add.values() if e.table.casefold() == table.casefold()]
        return list(texts_in([list(entry.values()) for entry in own]))

    def reads_by_person(self, person: str) -> list[str]:
        entries = self.add.values()
        others = {e.table.casefold() for e in entries if e.keys and not has_key(e.keys, person)}
        return [entry.table for entry in entries if entry.table.casefold() not in others]

    def windows_in_words(self) -> list[str]:
        return [
            f"{name} looks at {' to '.join(entry.date)} of {entry.table} "
            f"{in_words(entry.days, self.index)}"
            f"{f', and not after {entry.until}' * bool(entry.until)}."
            for name, entry in self.add.items()
        ]

    def treats_people_apart(self, person: str) -> bool:
        return True

    def build(self, context: Context) -> Result:
        source = self.source(context)
        with prefixed("index"):
            index = date_column(source, self.index)
        context.tables.refuse_absent(source, [index])
        context.notes.count_missing("missing_index", source, [index])
        scans, outputs = dict[object, _Scan](), Outputs()
        columns = {column.name.casefold(): column for column in source.columns}
        for name, entry in self.add.items():
            with prefixed(f"add.{name}"), context.explained():
                scan, cells = self._scan_for(context, source, entry, scans), {}
                for group, cell in self._cells(context, scan, entry, index):
                    cell = cells[group] = replace(cell, field=outputs.new_field())
                    scan.cells.append(cell)
                for column in outputs.add(name, entry, cells, scan.events.table, scan.keys):
                    if column.name.casefold() in columns:
                        raise SasCsvError(f"the result has a column {column.name} already.")
                    columns[column.name.casefold()] = column
        # The notes were made on all events, but only those of the keys in `from` can count.
        for scan in scans.values() if self.is_row_wise else ():
            (own, partner), events = scan.keys[0], scan.events
            picked = context.tables.picked_by_key(events.table, partner, scan.rows.table, own)
            events.table = picked or events.table
        found = [sql for scan in scans.values() for sql in _measured(context, scan, index)]
        if len(found) > _FEW_JOINS:  # DuckDB's time to plan grows far faster than the joins
            stored = (f"FROM {context.define('found', sql, keep=True)}" for sql in found)
            rows = context.define("cells", "\nUNION ALL BY NAME\n".join(stored))
            found = [f"SELECT {ROW}, max(COLUMNS(* EXCLUDE ({ROW}))) FROM {rows} GROUP BY {ROW}"]
        joins = (
            f"LEFT JOIN ({sql}) AS m{n} ON s.{ROW} = m{n}.{ROW}" for n, sql in enumerate(found)
        )
        fields = listed(
            f"CASE WHEN s.{quoted(index.name)} IS NOT NULL THEN {sql} END AS {quoted(name)}"
            for name, sql in outputs.fields.items()
        )
        lines = [f"SELECT s.*, {fields}", f"FROM {source.view} AS s", *joins, *outputs.joins]
        return Result("\n".join(lines), list(columns.values()), [ROW])

    def _scan_for(
        self, context: Context, source: Relation, entry: MeasureEntry, scans: dict[object, _Scan]
    ) -> _Scan:
        if not (entry.keys or context.scope.person):
            raise SasCsvError("say whose events they are, with `keys` or the study's `person`.")
        if (shared := (entry.table.casefold(), repr(entry.keys))) not in scans:
            events = context.tables.relation([entry.table])
            keys = find_keys(
                source, events, entry.keys or [context.scope.person or ""], entry.table
            )
            for table, name, columns in zip(
                (source, events), ("", entry.table), zip(*keys, strict=True), strict=True
            ):
                context.tables.refuse_absent(table, columns)
                context.notes.count_missing("missing_in_keys", table, columns, name)
            scans[shared] = _Scan(_Side(source, "_$mine"), _Side(events, "_$event"), keys)
        return scans[shared]

    def _cells(
        self, context: Context, scan: _Scan, entry: MeasureEntry, index: Column
    ) -> Iterator[tuple[str | None, Cell]]:
        """Yields the entry's cell, or with `each` a cell for every group."""
        rows, events, table = scan.rows, scan.events, scan.events.table
        low, high = (f"{rows.day(index)} + {days}" for days in bounds(entry.days))
        if entry.until:
            high = f"least({high}, {rows.day(date_column(rows.table, entry.until))})"
        test, matching = "true", table
        if entry.where:
            condition = Condition(entry.where)
            test = context.tables.test_of(condition, table)
            tested = condition.ordered_columns(table)
            context.notes.count_missing("missing_in_where", table, tested, entry.table)
            view = f"(FROM {table.view} WHERE {test})"
            matching = context.tables.recheck_absences(
                replace(table, view=view), condition.column_names()
            )
        dates = [date_column(table, pattern) for pattern in entry.date]
        context.tables.refuse_absent(matching, dates)
        context.notes.count_missing("missing_in_window", table, dates, entry.table)
        if dates[1:]:
            backwards = context.count(table.view, " > ".join(day_number(table, c) for c in dates))
            context.notes.setdefault("reversed_intervals", {})[entry.table] = backwards
        kind, start, end = entry.kind, events.day(dates[0]), events.day(dates[-1])
        cell = Cell("", "any" if entry.score else kind, low, high, start, end, events.named(test))
        cell = replace(cell, own_test=test)
        if entry.column:
            column = (table.find_number if entry.sum else table.find_one)(entry.column)
            context.tables.refuse_absent(matching, [column])
            note = "missing_in_sum" if entry.sum else "missing_in_value"
            context.notes.count_missing(note, table, [column], entry.table)
            cell = replace(cell, total=_sum_of(context, events, column)) if entry.sum else cell
        if not entry.each:
            yield None, cell
            return
        if not (tags := table.find_one(entry.each)).groups:
            raise SasCsvError(
                f"`each` needs a column of groups that `tag` added, unlike {tags.name}."
            )
        known = f"ENUM({listed(map(literal, tags.groups))})"
        number = events.named(f"enum_code(TRY_CAST({quoted(tags.name)} AS {known}))::INTEGER")
        for place, group in enumerate(tags.groups):
            yield group, replace(cell, group=(number, place))


def _sum_of(context: Context, events: _Side, column: Column) -> ExactSum:
    [total] = plan_sums(context, events.table.view, [quoted(column.name)])
    return ExactSum({events.named(term): scale for term, scale in total.terms.items()})


def _measured(context: Context, scan: _Scan, index: Column) -> list[str]:
    own, partners = zip(*scan.keys, strict=True)
    dated = f"{scan.rows.select(own, ROW)} WHERE {quoted(index.name)} IS NOT NULL"
    rows, keys = context.define("rows", dated), [f"_$key{n}" for n in range(len(own))]
    events = context.define("events", scan.events.select(partners))
    if most_per_key(context, scan.rows.table, own) > _FEW_PER_KEY:
        return list(by_sorting(context, rows, events, keys, scan.cells))
    return list(by_pairs(rows, events, keys, scan.cells))


KIND = Measure
