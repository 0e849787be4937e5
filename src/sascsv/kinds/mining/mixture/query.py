"""A finite mixture of normal, Poisson or binomial regressions, with its size chosen by BIC."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

import pyarrow as pa

from sascsv.core.columns import Column, new_names
from sascsv.core.errors import SasCsvError
from sascsv.engine.database import quoted, read_parquet
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import ROW, Relation, Result, listed
from sascsv.engine.tables.used_columns import ALL
from sascsv.formats.convert import write_unstaged
from sascsv.kinds.base import Demands
from sascsv.kinds.mining.base import number, refuse_infinite, result_of
from sascsv.kinds.mining.mixture.settings import MixtureSettings

MAX_COVARIATES = 100
_MODELS = ".models.csv"
_ESTIMATES = pa.schema(
    {"component": pa.int64(), "term": pa.string()}
    | dict.fromkeys(["estimate", "std_error"], pa.float64())
    | dict.fromkeys(["components", "converged"], pa.int64())
    | dict.fromkeys(["log_likelihood", "bic"], pa.float64())
)


class Mixture(MixtureSettings):
    also_writes: ClassVar[tuple[str, ...]] = (".svg", _MODELS)

    def columns_used(self, table: str) -> list[str]:
        return [ALL] if self.membership else super().columns_used(table)

    @property
    def demands(self) -> Demands:
        return Demands(may_be_slow=True)

    def build(self, context: Context) -> Result:
        source = self.source(context)
        response = source.find_number(self.response)
        named = self.exposure or self.trials
        sizes = [source.find_number(named)] if isinstance(named, str) else []
        size = number(sizes[0]) if sizes else str(named or 1)
        covariates = [c for c in source.find_numbers(self.covariates) if c != response]
        if len(covariates) > MAX_COVARIATES:
            raise SasCsvError(f"a mixture takes at most {MAX_COVARIATES} covariates.")
        chances = ["probability", *(f"probability_{k + 1}" for k in range(self.candidates[-1]))]
        schema = pa.schema(
            {"place": pa.int64(), "component": pa.int64()} | dict.fromkeys(chances, pa.float64())
        )
        if context.checking:
            if not self.membership:
                return result_of(context, [], _ESTIMATES)
            return _with_members(source, context.adopt("members", schema.empty_table()), schema)

        from sascsv.kinds.mining.mixture.candidates import Candidates

        rows = self._complete(context, source, [response, *sizes, *covariates])
        self._refuse_impossible(context, rows, response, size)
        candidates = Candidates(self, context, rows, response, covariates, size)
        table = candidates.table()
        candidates.draw()
        models = context.source_of(result_of(context, table, _ESTIMATES).sql, [])
        write_unstaged(models, context.files.beside(_MODELS))
        if self.membership:
            return _with_members(source, read_parquet(candidates.memberships(schema)), schema)
        chosen = (row for row in table if row["components"] == candidates.chosen)
        return result_of(context, chosen, _ESTIMATES)

    def _complete(self, context: Context, source: Relation, columns: list[Column]) -> Relation:
        refuse_infinite(context, source, columns)
        tests = [f"{quoted(column.name)} IS NOT NULL" for column in columns]
        [whole] = context.fetch(
            f"SELECT {listed(f'bool_and({t})' for t in tests)} FROM {source.view}"
        )
        if gappy := [
            c.name for c, is_whole in zip(columns, whole, strict=True) if is_whole is False
        ]:
            context.notes.warnings.append(
                f"Rows that lack {' or '.join(gappy)} are left out of the fit."
            )
        view = context.define("complete", f"FROM {source.view} WHERE {' AND '.join(tests)}")
        return replace(source, view=view)

    def _refuse_impossible(
        self, context: Context, rows: Relation, response: Column, size: str
    ) -> None:
        y, errors = number(response), {}
        if self.family != "normal":
            errors[f"{y} < 0 OR {y} <> floor({y})"] = f"{response.name} is not always a count"
            errors[f"{size} <= 0"] = f"{self.exposure or self.trials} is not always above 0"
        if self.family == "binomial":
            errors[f"{size} <> floor({size})"] = f"{self.trials} is not always a whole number"
            errors[f"{y} > {size}"] = f"{response.name} sometimes exceeds the trials"
        for test, failure in errors.items():
            if context.fetch(f"SELECT 1 FROM {rows.view} WHERE {test} LIMIT 1"):
                raise SasCsvError(
                    f"column {failure}, which a {self.family} mixture cannot fit. "
                    "Exclude those rows with `where`, or choose another family."
                )


def _with_members(source: Relation, members: str, schema: pa.Schema) -> Result:
    own = schema.names[1:]
    names = new_names(source.columns, own)
    added = listed(f"m.{field} AS {quoted(name)}" for field, name in zip(own, names, strict=True))
    joined = f"{source.view} AS s LEFT JOIN {members} AS m ON m.place = s.{ROW}"
    return Result(f"SELECT s.*, {added}\nFROM {joined}", source.columns, [ROW])


KIND = Mixture
