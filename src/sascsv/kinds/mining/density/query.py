"""A kernel density estimate of one column, optionally by group."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from sascsv.core.columns import Column, new_names
from sascsv.core.errors import SasCsvError
from sascsv.core.settings import Names
from sascsv.engine.database import quoted
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import Relation, Result, listed
from sascsv.kinds.mining.base import MiningQuery, number, refuse_infinite, text_of
from sascsv.kinds.mining.batches import Array
from sascsv.kinds.mining.density import smoothing
from sascsv.kinds.mining.density.smoothing import Curve

MAX_GROUPS = 1000
_FIELDS = {
    "value": pa.float64(),
    "density": pa.float64(),
    "bandwidth": pa.float64(),
    "rows": pa.int64(),
}


class Density(MiningQuery):
    column: str
    """The column of numbers."""
    by: Names = Field(default_factory=list)
    """The columns that make a group. Each group gets its own curve."""
    log: bool = False
    """Estimates the density of the base-10 logarithm, which suits costs."""
    bandwidth: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """The kernel's standard deviation, in decades with `log`; Silverman's rule by default."""
    range: tuple[float, float] | None = None
    """The first and last value at which to estimate; by default just past the data's ends."""
    points: int = Field(default=512, ge=2, le=4096)
    """At how many evenly spaced values to estimate."""

    @model_validator(mode="after")
    def _has_a_range(self) -> Density:
        if self.range and not (0 if self.log else -np.inf) < self.range[0] < self.range[1] < np.inf:
            raise ValueError("range must go from low to high, and with log start above 0")
        return self

    def build(self, context: Context) -> Result:
        source = self.source(context)
        column, by = source.find_number(self.column), source.find(self.by)
        groups, values = self._grouped(context, source, column, by)
        schema = pa.schema({"grp": pa.int64()} | _FIELDS)
        tables = [schema.empty_table()]
        if not context.checking:
            from sascsv.kinds.mining.density.figure import draw_curves

            grid, curves = self._estimate(context, values, source)
            x = 10**grid if self.log else grid
            for curve, y in curves.items():
                constants = (curve.group, curve.bandwidth, curve.rows)
                group, width, rows = (np.full(len(x), constant) for constant in constants)
                tables.append(pa.table([group, x, y, width, rows], schema=schema))
            names = dict(context.fetch(f"SELECT grp, name FROM {groups}"))
            lines = [(names[curve.group], curve.rows, y) for curve, y in curves.items()]
            draw_curves(context.files.beside(".svg"), column, by, x, lines, self.log)

        keys = source.fields(by)
        own = new_names(by, _FIELDS)
        fields = [f"g.key{i} AS {key}" for i, key in enumerate(keys)]
        fields += [f"c.{field} AS {quoted(name)}" for field, name in zip(_FIELDS, own, strict=True)]
        table = context.adopt("curves", pa.concat_tables(tables))
        sql = f"SELECT {listed(fields)} FROM {table} AS c JOIN {groups} AS g USING (grp)"
        return Result(sql, by, [*keys, quoted(own[0])])

    def _grouped(
        self, context: Context, source: Relation, column: Column, by: list[Column]
    ) -> tuple[str, str]:
        """Defines tables of the groups, numbered in order, and of the usable rows.

        The second has each row's group and value.
        """
        refuse_infinite(context, source, [column])
        value = number(column)
        if self.log:
            if context.fetch(f"SELECT 1 FROM {source.view} WHERE {value} <= 0 LIMIT 1"):
                context.notes.warnings.append(
                    f"With log, rows are left out unless {column.name} > 0."
                )
            value = f"log10(CASE WHEN {value} > 0 THEN {value} END)"
        keys = source.fields(by) or ["0"]
        aliases = [f"key{i}" for i in range(len(keys))]
        texts = [
            f"coalesce({text_of(source, c)}, '.' || {source.missing_codes(c)}, '(missing)')"
            for c in by
        ]
        name = " || ', ' || ".join(texts) or "''"
        named = listed(f"{key} AS {alias}" for key, alias in zip(keys, aliases, strict=True))
        rows = context.define(
            "rows",
            f"SELECT {named}, {name} AS name, {value} AS value, "
            f"{self.person_in(context, source) or 'NULL'} AS person\n"
            f"FROM {source.view} WHERE {value} IS NOT NULL",
        )
        groups = context.define(
            "groups",
            f"SELECT *, row_number() OVER (ORDER BY {listed(aliases)}) AS grp\n"
            f"FROM (SELECT DISTINCT {listed(aliases)}, name FROM {rows} LIMIT {MAX_GROUPS + 1})",
            keep=True,
        )
        if context.fetch(f"SELECT count(*) FROM {groups}")[0][0] > MAX_GROUPS:
            raise SasCsvError(f"`by` makes more than {MAX_GROUPS:,} groups. Use coarser ones.")
        same = " AND ".join(f"r.{key} IS NOT DISTINCT FROM g.{key}" for key in aliases)
        values = f"SELECT grp, value, person FROM {rows} AS r JOIN {groups} AS g ON {same}"
        return groups, context.define("values", values)

    def _estimate(
        self, context: Context, values: str, source: Relation
    ) -> tuple[Array, dict[Curve, Array]]:
        if self.threshold:
            aggregator = self.aggregator(
                context, values, self.person_in(context, source) and "person"
            )
            bins, curves = smoothing.histogram(aggregator, values, self.bandwidth)
        else:
            bins, curves = "", smoothing.describe(context, values, self.bandwidth)
        if not curves:
            return np.empty(0), {}
        low = min(curve.low - 3 * curve.bandwidth for curve in curves)
        high = max(curve.high + 3 * curve.bandwidth for curve in curves)
        if self.range:
            low, high = np.log10(self.range) if self.log else self.range
        grid = np.linspace(low, high, self.points)
        if grid[1] - grid[0] > 2 * min(curve.bandwidth for curve in curves):
            context.notes.warnings.append(
                "The points lie over two bandwidths apart, so the curve may miss peaks. "
                "Set log, a narrower range or more points."
            )
        bins = bins or smoothing.binned(context, values, curves, grid)
        return grid, {curve: smoothing.smoothed(context, bins, curve, grid) for curve in curves}


KIND = Density
