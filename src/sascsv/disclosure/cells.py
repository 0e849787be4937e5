"""The exact facts about each cell of a table, which `Bands` then rounds.

All work on rows happens in DuckDB, in steps that can spill to disk. These statements depend on the
data, so they stay out of the query's published SQL file.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sascsv.disclosure.bands import Array, Parts, Quantile, as_numbers
from sascsv.engine.run.aggregator import same_keys
from sascsv.engine.run.context import Context
from sascsv.engine.run.exact_sums import refuse_infinite_sum
from sascsv.engine.tables.relation import listed

_PEOPLE = "sum(weight) FILTER (person IS NOT NULL)"  # among rows that are one person's part each
_SHARING = "count(DISTINCT person) * max(weight)"  # among source rows that have the same value


@dataclass(frozen=True)
class Term:
    """A quantity that each row adds to its person's contribution to a cell.

    A deviation is the value minus its cell's centre. `below` and `above` are 1 where the
    value lies at or beyond the cell's quantile for `percent`.
    """

    kind: str  # rows, count, missing, sum, deviation, square, below or above
    value: str = ""
    percent: int = 50


class Cells:
    """Statistics for each group of more than `small` rows.

    Every array has one entry per such group, in the order of `keys`. Without a `person`,
    each row counts as a person, and equal rows are merged into one row with a weight.
    """

    def __init__(
        self,
        context: Context,
        rows: str,
        keys: Sequence[str],
        values: Sequence[str],
        person: str | None,
        small: int,
    ) -> None:
        self._context, self._person = context, person
        self._names = {value: f"v{i}" for i, value in enumerate(values)}
        self._keys = [f"k{i}" for i in range(len(keys))]
        self._quantiles: dict[tuple[str, int], Quantile] = {}
        self._terms: dict[Term, tuple[str, Array]] = {}  # each one's column and scale
        self._parts: dict[str, Parts] = {}
        named = zip([*keys, *values], [*self._keys, *self._names.values()], strict=True)
        fields = [f"{sql} AS {name}" for sql, name in named]
        if person:
            fields += [f"{person} AS person", "1 AS weight"]
            self._source = f"(SELECT {listed(fields)} FROM {rows})"
        else:
            fields += ["1 AS person", "count(*) AS weight"]
            self._source = self._keep("source", f"SELECT {listed(fields)} FROM {rows} GROUP BY ALL")
        fields = [*self._keys, "sum(weight)::DOUBLE AS rows"]
        for name in self._names.values():
            fields += [f"min({name}) AS min_{name}", f"max({name}) AS max_{name}"]
            fields += [f"count({name}) < count(*) AS gaps_{name}"]
        groups = f"SELECT {listed(fields)} FROM {self._source} GROUP BY ALL HAVING rows > {small}"
        order = f"ORDER BY {listed(self._keys)}" if keys else ""
        self._keep("cells", f"SELECT *, row_number() OVER ({order}) AS cell FROM ({groups})")
        self._table = self._fetch("FROM _$cells ORDER BY cell")
        self._source = self._source if len(self._table) else f"(FROM {self._source} LIMIT 0)"
        self._rows = self._joined("_$cells")
        self.keys: dict[str, pa.Array] = dict(zip(keys, self._table.columns, strict=False))

    def look_up(self, select: str) -> pa.Table:
        """Aligns the rows of a SELECT that starts with the same keys."""
        aliases = f"({listed(self._keys)})" if self._keys else ""
        joined = f"_$cells AS l LEFT JOIN ({select}) AS r{aliases} ON {same_keys(self._keys)}"
        found = self._fetch(f"SELECT r.* FROM {joined} ORDER BY l.cell")
        return found.select(range(len(self._keys), found.num_columns))

    def quantile(self, value: str, percent: int = 50) -> Quantile:
        if (value, percent) not in self._quantiles:
            name = self._names[value]
            kind = self._table[f"min_{name}"].type
            is_number = not (pa.types.is_temporal(kind) or pa.types.is_string(kind))
            found = self._quantile(self._rows, name, percent, _SHARING, is_number)
            self._quantiles[value, percent] = found
        return self._quantiles[value, percent]

    def distinct(self, value: str) -> tuple[Array, Array]:
        """Counts each cell's distinct values, and the most that belong to one person alone."""
        name = self._names[value]
        owner = "CASE WHEN min(person) = max(person) THEN min(person) END"
        owners = f"SELECT cell, {owner if self._person else 'NULL'} AS owner FROM {self._rows}"
        owners += f" WHERE {name} IS NOT NULL GROUP BY cell, {name}"
        owned = f"SELECT cell, owner, count(*) AS n FROM ({owners}) GROUP BY ALL"
        values, most = self._numbers(f"({owned})", "sum(n)", "max(n) FILTER (owner IS NOT NULL)")
        return values, most

    def outside_two_values(self, value: str, small: int) -> Array:
        """Counts the people in each cell who have neither of the two most common values.

        The count is 0 unless more than `small` people share the most common value.
        """
        name = self._names[value]
        few = f"SELECT cell FROM {self._rows} GROUP BY 1"
        few += f" HAVING approx_count_distinct({name}) < {2 * small + 8}"
        rows = f"FROM {self._rows} WHERE {name} IS NOT NULL AND cell IN ({few})"
        levels = f"(SELECT cell, {_SHARING} AS n {rows} GROUP BY cell, {name})"
        others, most = self._numbers(levels, "(sum(n) - list_sum(max(n, 2)))", "max(n)")
        return others * (most > small)

    def add_up(self, terms: Collection[Term], centres: Mapping[str, Array]) -> None:
        """Sums all terms for each person in one pass. `people` and `parts` then describe them."""
        constants, fields = self._table.select([*self._keys, "cell"]), dict[str, str]()
        for i, term in enumerate(terms):
            sql, centre, scale = self._as_integer(term, centres)
            constants = constants.append_column(f"c{i}", [centre]).append_column(f"s{i}", [scale])
            sql = sql.format(x=self._names.get(term.value), c=f"c{i}", s=f"s{i}")
            total = ("count(*)" if sql == "1" else f"sum({sql})") if self._person else sql
            self._terms[term] = fields.setdefault(total, f"t{i}"), scale
        sums = listed(f"coalesce({total}, 0)::BIGINT AS {name}" for total, name in fields.items())
        self._context.connection.register("_$arrow", constants)
        rows = self._joined(self._keep("constants", "FROM _$arrow"))
        weight, groups = ("1 AS weight", "GROUP BY 1, 2") if self._person else ("weight", "")
        self._keep("parts", f"SELECT cell, person, {weight}, {sums} FROM {rows} {groups}")

    def people(self, term: Term) -> Array:
        """Counts the people in each cell whose contribution to the term is not zero."""
        return self._numbers(f"(FROM _$parts WHERE {self._terms[term][0]} <> 0)", _PEOPLE)[0]

    def parts(self, term: Term) -> Parts:
        name, scale = self._terms[term]
        if name not in self._parts:
            size = f"abs({name})"
            parts = f"(FROM _$parts WHERE {name} <> 0)"
            sums = [f"sum({name} * weight)", f"sum({size} * weight)"]
            *found, people = self._numbers(parts, *sums, f"min({size})", f"max({size})", _PEOPLE)
            total, absolute, smallest, largest = found
            median = Quantile(pa.array(largest), people)
            if (smallest < largest).any():
                median = self._quantile(parts, size, 50, _PEOPLE)
            median = Quantile(pa.array(as_numbers(median.value) / scale), median.sharing)
            self._parts[name] = Parts(
                total / scale, absolute / scale, largest / scale, median, people
            )
        return self._parts[name]

    def _as_integer(
        self, term: Term, centres: Mapping[str, Array]
    ) -> tuple[str, Array | pa.Array, Array]:
        """Returns the SQL for a term in `{x}`, with each cell's centre `{c}` and scale `{s}`.

        Integers add up the same in any order, and a payment and its reversal give exactly zero.
        The scale is the largest power of ten at which no sum overflows.
        """
        rows = as_numbers(self._table["rows"])
        centre, scale = np.zeros_like(rows), np.ones_like(rows)
        if term.kind in ("below", "above"):
            test = f"({{x}} {'<=' if term.kind == 'below' else '>='} {{c}})::INTEGER"
            return test, self.quantile(term.value, term.percent).value, scale
        name = self._names.get(term.value)
        if not name or (term.kind == "count" and not np.any(self._table[f"gaps_{name}"])):
            return "1", centre, scale
        if term.kind in ("count", "missing"):
            return f"({{x}} IS {'NOT ' * (term.kind == 'count')}NULL)::INTEGER", centre, scale
        ends = np.array([as_numbers(self._table[f"{end}_{name}"]) for end in ("min", "max")])
        refuse_infinite_sum(term.value, np.nanmax(np.abs(ends), initial=0))
        centre = centre if term.kind == "sum" else np.nan_to_num(centres[term.value])
        sql, sizes = "({x}::DOUBLE * {s})::BIGINT - ({c} * {s})::BIGINT", np.abs(ends)
        if term.kind == "square":
            sql, sizes = "(({x} - {c}) * ({x} - {c}) * {s})::BIGINT", (ends - centre) ** 2
        digits = np.log10(np.fmax(sizes.max(axis=0), 1e-280)) + np.log10(np.maximum(rows, 1000))
        return sql, centre, 10 ** np.floor(18 - digits)

    def _quantile(
        self, rows: str, value: str, percent: int, people: str, is_number: bool = True
    ) -> Quantile:
        """Finds the narrow bin that holds the lower quantile, and then sorts only that bin."""
        values = f"(SELECT cell, person, weight, {value} AS x FROM {rows} WHERE x IS NOT NULL)"
        fineness = min(32, (as_numbers(self._table["rows"]).sum() / (len(self._table) + 1)) ** 0.25)
        bins = f"x > 0, CASE WHEN x <> 0 THEN floor({fineness:.1e} * ln(abs(x::DOUBLE))) END"
        upto = "sum(n) OVER (PARTITION BY cell ORDER BY low ROWS UNBOUNDED PRECEDING) AS upto"
        holds_rank = "QUALIFY upto - n < rank AND rank <= upto"
        rank = f"greatest(1, ceil(sum(n) OVER (PARTITION BY cell) * {percent} / 100)) AS rank"
        counts = (
            "SELECT cell, sum(weight)::BIGINT AS n, min(x) AS low, max(x) AS high "
            f"FROM {values} GROUP BY cell, {bins if is_number else 'x'}"
        )
        chosen = self._keep(
            "chosen",
            "SELECT cell, low, high, rank - (upto - n) AS rank "
            f"FROM (SELECT *, {upto}, {rank} FROM ({counts}) {holds_rank})",
        )
        counts = (
            f"SELECT cell, rank, x AS low, sum(weight)::BIGINT AS n, {people} AS people FROM "
            f"{values} JOIN {chosen} USING (cell) WHERE x BETWEEN low AND high GROUP BY 1, 2, 3"
        )
        found = f"(SELECT *, {upto} FROM ({counts}) {holds_rank})"
        value, sharing = self._by_cell(found, "min(low)", "coalesce(min(people), 0)")
        return Quantile(value, np.nan_to_num(as_numbers(sharing)))

    def _numbers(self, rows: str, *aggregates: str) -> list[Array]:
        found = self._by_cell(rows, *(f"{aggregate}::DOUBLE" for aggregate in aggregates))
        return [np.nan_to_num(as_numbers(column)) for column in found]

    def _by_cell(self, rows: str, *aggregates: str) -> list[pa.Array]:
        named = listed(f"{aggregate} AS a{i}" for i, aggregate in enumerate(aggregates))
        joined = (
            f"_$cells LEFT JOIN (SELECT cell, {named} FROM {rows} GROUP BY 1) AS r USING (cell)"
        )
        found = self._fetch(f"SELECT r.* FROM {joined} ORDER BY _$cells.cell")
        return [column.combine_chunks() for column in found.columns[1:]]

    def _joined(self, cells: str) -> str:
        return f"(FROM {self._source} AS l JOIN {cells} AS r ON {same_keys(self._keys)})"

    def _keep(self, name: str, select: str) -> str:
        self._context.fetch(f"CREATE OR REPLACE TEMP TABLE _${name} AS {select}")
        return f"_${name}"

    def _fetch(self, select: str) -> pa.Table:
        return self._context.connection.sql(select).to_arrow_table()
