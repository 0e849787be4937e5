"""Turns the cells of a measure's entries into the columns of its result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.engine.database import literal, quoted
from sascsv.engine.tables.days import as_date, date_column, day_number
from sascsv.engine.tables.relation import ROW, Relation, listed
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX
from sascsv.kinds.cohorts.measure.entry import MeasureEntry
from sascsv.kinds.cohorts.measure.windows import Cell
from sascsv.kinds.pairs.keys import Keys

MAX_COLUMNS = 5000


class Outputs:
    """Collects SQL over the source row `s` and the cells' fields."""

    def __init__(self) -> None:
        self.fields: dict[str, str] = {}  # by name
        self.joins: list[str] = []  # that some of the fields need
        self._cells = 0

    def new_field(self) -> str:
        if self._cells == MAX_COLUMNS:
            raise SasCsvError(f"it would add more than {MAX_COLUMNS:,} columns.")
        self._cells += 1
        return f"_$cell{self._cells}"

    def add(
        self,
        name: str,
        entry: MeasureEntry,
        cells: Mapping[str | None, Cell],
        events: Relation,
        keys: Keys,
    ) -> Iterator[Column]:
        if entry.score:
            self.fields[name] = _score(events.find_one(entry.each or ""), cells)
            yield Column(name, "number", entry.label)
            return
        for group, cell in cells.items():
            column = Column(name if group is None else f"{name}_{group}", "number")
            if cell.kind in ("first", "last") and entry.column:
                column = self._add_value(column.name, entry, cell, group, events, keys)
            elif cell.kind in ("first", "last"):
                column = replace(column, type="date", format="DATE9.")
                self.fields[column.name] = as_date(cell.field)
            elif cell.kind == "spread":
                self.fields[column.name] = cell.field
            else:
                kind = "DOUBLE" if cell.total else "INTEGER"
                self.fields[column.name] = f"coalesce({cell.field}, 0)::{kind}"
            yield replace(column, label=_label(entry.label, group) or column.label)

    def _add_value(
        self,
        name: str,
        entry: MeasureEntry,
        cell: Cell,
        group: str | None,
        events: Relation,
        keys: Keys,
    ) -> Column:
        """Looks the value up by the day that the cell found. The earliest row of that day wins."""
        column, alias = events.find_one(entry.column or ""), f"v{len(self.joins)}"
        day = day_number(events, date_column(events, entry.date[0]))
        fields = [f"{quoted(key.name)} AS _$key{n}" for n, (_, key) in enumerate(keys)]
        for n, field in enumerate(events.fields([column])):
            fields.append(f"arg_min_null({field}, {ROW}) AS _$value{n}")
            self.fields[name + MISSING_CODE_SUFFIX * n] = f"{alias}._$value{n}"
        test = cell.own_test
        if group is not None:
            test = (
                f"({test}) AND {quoted(events.find_one(entry.each or '').name)} = {literal(group)}"
            )
        values = f"SELECT {listed(fields)}, {day} AS _$day FROM {events.view} WHERE {test}"
        same = [f"s.{quoted(key.name)} = {alias}._$key{n}" for n, (key, _) in enumerate(keys)]
        same.append(f"{cell.field} = {alias}._$day")
        self.joins.append(f"LEFT JOIN ({values} GROUP BY ALL) AS {alias} ON {' AND '.join(same)}")
        return replace(column, name=name, original_name="", absent_in={})


def _score(tags: Column, cells: Mapping[str | None, Cell]) -> str:
    if {weight.group for weight in tags.weights} != cells.keys():
        raise SasCsvError(
            f"`score` needs a weight for each group of {tags.name}. In that code list's settings, "
            "name the weights' column with `weight`."
        )
    terms = []
    for weight in tags.weights:
        counts = [f"{cells[weight.group].field} = 1"]
        rivals = (other.group for other in tags.weights if weight.group in other.replaces)
        counts += (f"{cells[group].field} IS DISTINCT FROM 1" for group in rivals)
        points = f"{literal(weight.points)}::DECIMAL(36, 20)"
        terms.append(f"CASE WHEN {' AND '.join(counts)} THEN {points} END")
    # By way of text, the sum becomes the nearest double.
    return f"coalesce(list_sum([{listed(terms)}]), 0)::VARCHAR::DOUBLE"


def _label(label: str, group: str | None) -> str:
    if group is None or not label:
        return label
    if "{}" not in label:
        return f"{label}: {group}"
    words = label.replace("{}", group.replace("_", " "))
    return words[0].upper() + words[1:] if label.startswith("{}") and group.islower() else words
