"""Runs a `mixture` query: fits each candidate, chooses one, and writes what goes beside it."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import ROW, Relation
from sascsv.kinds.mining.base import Row, number
from sascsv.kinds.mining.batches import batches
from sascsv.kinds.mining.mixture import estimates
from sascsv.kinds.mining.mixture.design import Design
from sascsv.kinds.mining.mixture.families import FAMILIES
from sascsv.kinds.mining.mixture.figure import Histogram, draw_mixture, histogram_of
from sascsv.kinds.mining.mixture.fitting import Fit, fit
from sascsv.kinds.mining.mixture.settings import MixtureSettings


class Candidates:
    """The fitted mixture models, one for each candidate number of components.

    `rows` holds only the complete rows, and `size` is their exposure or number of trials.
    """

    def __init__(
        self,
        query: MixtureSettings,
        context: Context,
        rows: Relation,
        response: Column,
        covariates: list[Column],
        size: str,
    ) -> None:
        self._query, self._context, self._rows = query, context, rows
        self._response, self._covariates = response, covariates
        values = [ROW, size, *map(number, [response, *covariates])]
        self._design = Design(
            batches(context, rows, values),
            len(values),
            FAMILIES[query.family],
            context.files.scratch(),
            query.seed,
        )
        self._fits = self._fit_all()
        self._bics = {k: estimates.bic(self._design, found) for k, found in self._fits.items()}
        self.chosen = min(self._bics, key=self._bics.__getitem__, default=0)
        for count, found in self._fits.items():
            if found.outcome != "converged":
                context.notes.warnings.append(
                    f"The {'chosen ' * (count == self.chosen)}fit with {_components(count)} did "
                    "not converge. Raise max_iterations or starts, or ask for fewer components."
                )

    def table(self) -> list[Row]:
        """Returns the estimates of every candidate model."""
        names = [column.name for column in self._covariates]
        return [
            row
            | {
                "components": count,
                "converged": int(found.outcome == "converged"),
                "log_likelihood": estimates.log_likelihood(self._design, found),
                "bic": self._bics[count],
            }
            for count, found in self._fits.items()
            for row in estimates.estimates(self._design, found, names)
        ]

    def draw(self) -> None:
        chosen, shown = self._fits.get(self.chosen), Histogram(np.empty(0), np.empty(0))
        if chosen:
            shown = histogram_of(self._context, self._rows, self._response, self._design)
        title = f"{self._query.family.capitalize()} mixture: {_components(self.chosen)}"
        draw_mixture(
            self._context.files.beside(".svg"),
            title if chosen else "Mixture",
            self._response,
            self._design,
            shown,
            self._fits,
            self._bics,
            self.chosen,
        )

    def memberships(self, schema: pa.Schema) -> Path:
        """Writes each row's number, likeliest component and probabilities to a file.

        There is one probability for each component. Returns the file's path.
        """
        path = self._context.files.scratch() / "memberships.parquet"
        with pq.ParquetWriter(path, schema, use_dictionary=False, compression="none") as writer:
            if self.chosen:
                for block in self._design:
                    chances = self._fits[self.chosen].model.memberships(block)
                    unused = [pa.nulls(len(block.y), pa.float64())] * (
                        len(schema) - 3 - self.chosen
                    )
                    likeliest = [chances.argmax(axis=0) + 1, chances.max(axis=0)]
                    columns = [block.row.astype(np.int64), *likeliest, *chances, *unused]
                    writer.write_table(pa.table(columns, schema=schema))
        return path

    def _fit_all(self) -> dict[int, Fit]:
        query, design, warn = self._query, self._design, self._context.notes.warnings.append
        each = len(self._covariates) + 2 + design.family.has_sigma
        if design.rows < each:
            warn("There are too few complete rows left to fit a mixture.")
            return {}
        if (place := estimates.redundant_covariate(design)) is not None:
            raise SasCsvError(
                f"covariate {self._covariates[place].name} is constant, or follows from those "
                "before it. Leave it out."
            )
        fits = {}
        for count in query.candidates:
            left_out = f"The fit with {_components(count)} is left out:"
            if design.rows < count * each:
                warn(f"{left_out} there are too few rows.")
                continue
            threads = self._context.threads
            found = fit(design, count, query.starts, query.max_iterations, query.seed, threads)
            self._context.log(f"{_components(count)}: {found.outcome}")
            if found.outcome == "collapsed":
                warn(f"{left_out} it did not converge, as a component shrank onto one value.")
            else:
                fits[count] = found
        return fits


def _components(count: int) -> str:
    return f"{count} component{'s' * (count != 1)}"
