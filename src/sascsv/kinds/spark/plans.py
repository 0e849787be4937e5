"""Changes to a DataFrame that need its plan: ties in its order, and its special missings."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from pyspark import SparkContext
from pyspark.sql import DataFrame

from sascsv.core.errors import SasCsvError
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX

Plan = Any  # a Java object, as is an expression
_KEEP_ORDER = {
    "Project",
    "Filter",
    "GlobalLimit",
    "LocalLimit",
    "Offset",
    "SubqueryAlias",
    "WithCTE",
}
# A further column changes none of their rows.
_PASS_COLUMNS = _KEEP_ORDER | {"Sort", "Join", "Window", "ResolvedHint", "Repartition"}


def of_query(spark: Any, sql: str) -> Any:
    """Returns the DataFrame of a query, and raises if the SQL is any other statement.

    `spark.sql` would execute such a statement at once.
    """
    try:
        parser().parseQuery(sql.strip().rstrip(";"))
    except Exception:
        parser().parsePlan(sql)
        raise SasCsvError("give one query that returns rows, such as a SELECT.") from None
    return spark.sql(sql)


def in_one_order(frame: Any) -> Any:
    """Returns the frame sorted by the user's keys, if any, and then by every column."""

    def by_every_column(plan: Plan) -> list[Any]:
        order = singleton("Ascending"), singleton("NullsLast"), sequence([])
        return [
            _expressions().SortOrder(column, *order)
            for column in items(plan.output())
            if singleton("RowOrdering").isOrderable(column.dataType())
        ]

    def without_ties(plan: Plan) -> Plan | None:
        if plan.nodeName() == "Sort" and getattr(plan, "global")():
            keys = sequence([*items(plan.order()), *by_every_column(plan.child())])
            return plan.copy(keys, True, plan.child(), plan.hint())
        if plan.nodeName() in _KEEP_ORDER:
            *others, last = items(plan.children())
            if last := without_ties(last):
                return plan.withNewChildren(sequence([*others, last]))
        return None

    plan = plan_of(frame)
    if not (ordered := without_ties(plan)):
        sort = _jvm().org.apache.spark.sql.catalyst.plans.logical.Sort
        ordered = sort(sequence(by_every_column(plan)), True, plan, _jvm().scala.Option.empty())
    return frame_of(ordered, frame)


def with_missing_codes(frame: Any) -> Any:
    """Returns the frame with the special missing codes of each column that it passes on.

    The codes come right after their column.
    """

    def widened(plan: Plan) -> Plan:
        if plan.nodeName() not in _PASS_COLUMNS:
            return plan
        children = items(plan.children())
        # A common table's columns are fixed where it is used.
        fixed = children[:-1] if plan.nodeName() == "WithCTE" else []
        plan = plan.withNewChildren(sequence([*fixed, *map(widened, children[len(fixed) :])]))
        if plan.nodeName() != "Project":
            return plan
        given = items(plan.child().output())
        missing_codes = {
            column.exprId().id(): after
            for column, after in pairwise(given)
            if after.name() == column.name() + MISSING_CODE_SUFFIX
        }
        selected = items(plan.projectList())
        names, wider = {item.name().casefold() for item in selected}, []
        for item in selected:
            wider.append(item)
            value = item.child() if item.nodeName() == "Alias" else item
            own = value.nodeName() == "AttributeReference" and missing_codes.get(
                value.exprId().id()
            )
            if own and (name := item.name() + MISSING_CODE_SUFFIX).casefold() not in names:
                wider.append(own.withName(name))
        return plan.copy(sequence(wider), plan.child())

    return frame_of(widened(plan_of(frame)), frame)


def plan_of(frame: Any) -> Plan:
    return frame._jdf.queryExecution().analyzed()


def frame_of(plan: Plan, beside: Any) -> Any:
    spark = beside.sparkSession
    rows = _jvm().org.apache.spark.sql.classic.Dataset.ofRows(spark._jsparkSession, plan)
    return DataFrame(rows, spark)


def parser() -> Any:
    return _jvm().org.apache.spark.sql.SparkSession.active().sessionState().sqlParser()


def items(found: Any) -> list[Any]:
    """Returns the items of a Scala sequence."""
    return [found.apply(place) for place in range(found.size())]


def sequence(values: Iterable[Any]) -> Any:
    return _jvm().PythonUtils.toSeq(list(values))


def replacing(pairs: Iterable[tuple[Any, Any]]) -> Any:
    """Returns a Scala map of the pairs, for use as the rule of a tree's `transform` methods."""
    table = _jvm().java.util.HashMap()
    for old, new in pairs:
        table.put(old, new)
    return _jvm().PythonUtils.toScalaMap(table)


def singleton(name: str) -> Any:
    """Returns the Spark singleton object of this name."""
    return getattr(getattr(_expressions(), f"{name}$"), "MODULE$")


def _expressions() -> Any:
    return _jvm().org.apache.spark.sql.catalyst.expressions


def _jvm() -> Any:
    return SparkContext._jvm
