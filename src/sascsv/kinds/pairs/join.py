"""Rows paired with those of another table that have the same keys."""

from __future__ import annotations

import glob
from dataclasses import replace
from typing import Literal

from pydantic import Field

from sascsv.core.columns import Column, new_names
from sascsv.engine.database import quoted
from sascsv.engine.run.compute import as_relation
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import ROW, Relation, Result, listed
from sascsv.engine.tables.used_columns import ALL
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX
from sascsv.kinds.pairs.base import PairQuery
from sascsv.kinds.pairs.keys import KeyNames, Keys, has_key


class Join(PairQuery):
    keys: KeyNames = Field(min_length=1)
    """The columns that must be equal. `{ENROLID: PATID}` pairs two names."""
    how: Literal["inner", "left", "full", "semi"] = "inner"
    """Which rows stay. `semi` keeps each matched row of `from` once, with its own columns."""

    def columns_used(self, table: str) -> list[str]:
        # A glob may match the name that a column gets only in the result.
        is_open = not self.select or any(map(glob.has_magic, self.select))
        return [ALL] if is_open and self.how != "semi" else super().columns_used(table)

    def reads_by_person(self, person: str) -> list[str]:
        return self.others if self.how != "full" and has_key(self.keys, person) else []

    def treats_people_apart(self, person: str) -> bool:
        return self.how != "full"

    def build(self, context: Context) -> Result:
        left, places, order = self.source(context), [ROW], [ROW]
        for other in self.others:
            right = context.tables.relation([other])
            keys = self.pair(context, left, right, self.keys, other)
            right, matches, most = self.matching(context, left, right, keys, self.how == "semi")
            joined = f"FROM {left.view} AS l {self.how.upper()} JOIN {right.view} AS r ON {matches}"
            if self.how == "semi":
                left = replace(left, view=context.define("joined", f"SELECT l.* {joined}"))
                continue
            own = [f"l.{place}" for place in places]
            pairs = f"FROM {left.view} AS l JOIN {right.view} AS r ON {matches}"
            _note_multiplication(context, pairs, own, may_repeat=most > 1)
            places.append(f'"_$row{len(places)}"')
            order += places[-1:] if most > 1 or self.how == "full" else []
            fields, columns = self._fields(left, right, keys, other)
            sql = f"SELECT {listed([*fields, *own])}, r.{ROW} AS {places[-1]}\n{joined}"
            rows = as_relation(context, sql, columns)
            left = replace(rows, columns=columns, datasets=left.datasets)
        return Result(f"FROM {left.view}", left.columns, order, hidden=places)

    def _fields(
        self, left: Relation, right: Relation, keys: Keys, other: str
    ) -> tuple[list[str], list[Column]]:
        fields = {field: f"l.{field}" for field in left.fields()}
        if self.how == "full":
            for column, partner in keys:
                name = quoted(column.name)
                fields[name] = f"coalesce(l.{name}, r.{quoted(partner.name)})"
                if partner.name in right.with_missing_codes:
                    both = left.missing_codes(column, "l"), right.missing_codes(partner, "r")
                    fields[quoted(column.name + MISSING_CODE_SUFFIX)] = f"coalesce({listed(both)})"
        partners = {partner.name for _, partner in keys}
        added = [column for column in right.columns if column.name not in partners]
        wanted = [f"{c.name}_{other}" if left.get(c.name) else c.name for c in added]
        names = new_names(left.columns, wanted)
        for column, name in zip(added, names, strict=True):
            fields[quoted(name)] = f"r.{quoted(column.name)}"
            if column.name in right.with_missing_codes:
                fields[quoted(name + MISSING_CODE_SUFFIX)] = right.missing_codes(column, "r")
        renamed = [replace(c, name=name) for c, name in zip(added, names, strict=True)]
        return [f"{value} AS {name}" for name, value in fields.items()], left.columns + renamed


def _note_multiplication(context: Context, pairs: str, places: list[str], may_repeat: bool) -> None:
    multiplied = extra = 0
    if may_repeat:
        copies = f"SELECT count(*) AS n {pairs} GROUP BY {listed(places)} HAVING count(*) > 1"
        [(multiplied, extra)] = context.fetch(
            f"SELECT count(*), coalesce(sum(n - 1), 0) FROM ({copies})"
        )
    for note, count in (("rows_multiplied", multiplied), ("extra_rows", extra)):
        context.notes[note] = context.notes.get(note, 0) + count


KIND = Join
