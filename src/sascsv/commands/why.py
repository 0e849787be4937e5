"""Follows one person through a study's queries, and says where they were left out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError, nearest, printable
from sascsv.core.parallel import allowed_threads
from sascsv.core.staging import scratch_folder
from sascsv.engine.database import literal, quoted
from sascsv.engine.run.context import Context, open_context
from sascsv.engine.run.save_result import keep
from sascsv.engine.run.scope import Scope
from sascsv.engine.sql.condition import Condition
from sascsv.engine.tables.casts import as_text
from sascsv.engine.tables.relation import ROW, Relation, listed
from sascsv.engine.tables.table import Member, Table
from sascsv.kinds.base import Query
from sascsv.kinds.codes.base import fitting
from sascsv.records.record import write_record
from sascsv.study.compile.plan import valid_plan
from sascsv.study.config.model import Origin
from sascsv.study.freshness import Freshness
from sascsv.study.plan import Plan, leading_to
from sascsv.study.steps.queries import QueryResult

_ROWS_SHOWN = 5
_NO_CODE = "none of their rows has one of its codes"
_CAUSES = dict.fromkeys(["exact", "substring", "tag"], _NO_CODE) | {
    "join": "none of their rows has a match in {other}",
    "except": "each of their rows has a match in {other}",
    "match": "they are a case with no control, or a control that no case took",
}


def why(origin: Origin, name: str, person_id: str, variant: str | None) -> Iterator[str]:
    plan = valid_plan(origin)
    if not plan.study.config.person:
        raise SasCsvError("the config names no `person` column, so there is nobody to follow.")
    results = _on_the_way(plan, name, variant)
    width = max(len(result.scope.name) for result in results)
    with scratch_folder() as scratch:
        follower = _Follower(person_id, plan.study.config.query_memory_mb, scratch)
        for result in results:
            rows, causes = follower.visit(result)
            count = "no person column" if rows is None else f"{rows:,} row{'s' * (rows != 1)}"
            yield f"{result.scope.name:{width}}  {count}"
            yield from (printable(f"  {cause}") for cause in causes)


def _on_the_way(plan: Plan, name: str, variant: str | None) -> list[QueryResult]:
    """Returns the query and those behind it, each after its inputs. They must be up to date."""
    if variant and variant not in (variants := plan.study.config.variants):
        raise SasCsvError(f"there is no variant {variant!r}.{nearest(variant, variants)}")
    chosen = {r.scope.name: r for r in plan.results.values() if r.variant in ("", variant)}
    if not (target := {key.casefold(): own for key, own in chosen.items()}.get(name.casefold())):
        raise SasCsvError(f"there is no query {name!r}.{nearest(name, chosen)}")
    freshness = Freshness(plan, checks_contents=False)
    if any(map(freshness.reason, leading_to([target], plan.by_output))):
        raise SasCsvError(f"the result of {name} is missing or outdated. Run the study first.")
    found: dict[str, QueryResult] = {}

    def add(result: QueryResult) -> None:
        for table in result.scope.tables.values():
            if table.name in chosen and table.name not in found:
                add(chosen[table.name])
        found[result.scope.name] = result

    add(target)
    return list(found.values())


class _Follower:
    def __init__(self, person_id: str, memory_mb: int, scratch: Path) -> None:
        self._id, self._memory_mb, self._scratch = person_id.strip(), memory_mb, scratch
        # The intermediate results that were stored for other people, computed again for this one.
        self._recomputed: dict[str, Table] = {}

    def visit(self, result: QueryResult) -> tuple[int | None, list[str]]:
        """Returns the person's number of rows in a result, and what left any out."""
        query, scope = result.query, self._scope_of(result)
        with open_context(scope, allowed_threads(), self._memory_mb) as context:
            context.tables.note_words(" ".join(query.expressions()))
            stored = self._recompute(context, query) if result.scope.people else result.output
            own = self._own_rows(context, context.tables.read(stored))
            rows = context.count(own.view) if own else None
            return rows, list(self._causes(context, query)) if rows == 0 and query.from_ else []

    def _scope_of(self, result: QueryResult) -> Scope:
        tables = {key: self._recomputed.get(key, own) for key, own in result.scope.tables.items()}
        return result.scope.model_copy(update={"tables": tables, "people": None})

    def _recompute(self, context: Context, query: Query) -> Path:
        where = query.where
        if test := self._test(context, context.tables.relation(query.from_)):
            where = f"({where}\n) AND {test}" if where else test
        narrowed, name = query.model_copy(update={"where": where}), context.scope.name
        path = self._scratch / f"{len(self._recomputed)}.parquet"
        result = narrowed.completed(context, narrowed.build(context))
        write_record(path, keep(context, result, query.result_columns, path))
        members = [Member(name=name, path=str(path))]
        self._recomputed[name.casefold()] = Table(name=name, members=members)
        return path

    def _test(self, context: Context, table: Relation) -> str | None:
        """Returns a condition for the person's rows, or None if the table has no such column."""
        if not (column := table.get(context.scope.person or "")):
            return None
        if column.type == "text":
            return f"{quoted(column.name)} = {literal(self._id)}"
        if not fitting([self._id], "number"):
            raise SasCsvError(f"{column.name} holds numbers, and that id is not a number.")
        return f"{quoted(column.name)} = {float(self._id)!r}"

    def _own_rows(self, context: Context, table: Relation) -> Relation | None:
        test = self._test(context, table)
        return _narrowed(context, table, test) if test else None

    def _causes(self, context: Context, query: Query) -> Iterator[str]:
        source = context.tables.relation(query.from_)
        left = self._own_rows(context, source)
        if not (left and context.count(left.view)):
            return
        for name, text in query.conditions():
            # The condition sees all rows, as it did in the query.
            test = context.tables.test_of(condition := Condition(text), source)
            failed = _narrowed(context, left, f"NOT coalesce({test}, false)")
            if context.count(failed.view):
                yield f"Excluded by {name}: {' '.join(text.split())}"
                yield from _values(context, failed, condition)
            left = _narrowed(context, left, test)
        if context.count(left.view):
            others = " or ".join(query.reads([]))
            cause = _CAUSES.get(query.kind, "it gives no row for them").format(other=others)
            yield f"Left out by this {query.kind}: {cause}."
            yield from (f"  {window}" for window in query.windows_in_words())


def _narrowed(context: Context, table: Relation, test: str) -> Relation:
    view = context.define("own", f"FROM {table.view} WHERE {test}", keep=True)
    return replace(table, view=view)


def _values(context: Context, rows: Relation, condition: Condition) -> Iterator[str]:
    columns: Sequence[Column] = list(filter(None, map(rows.get, condition.column_names())))
    texts = listed(
        f"{literal(c.name)} || coalesce(' = ' || "
        f"{as_text(quoted(c.name), c, rows.type_in_sql(c))}, "
        f"' = .' || {rows.missing_codes(c)}, ' is missing')"
        for c in columns
    )
    found = context.fetch(f"SELECT [{texts}] FROM {rows.view} ORDER BY {ROW}") if columns else []
    yield from (f"  {', '.join(values)}" for (values,) in found[:_ROWS_SHOWN])
    if len(found) > _ROWS_SHOWN:
        yield f"  and {len(found) - _ROWS_SHOWN:,} more rows"
