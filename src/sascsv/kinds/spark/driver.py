"""The program that runs the user's SQL or script in Spark, and writes its rows as Parquet."""

from __future__ import annotations

import os
import re
import runpy
import sys
import time
import traceback
from functools import reduce
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession, functions

from sascsv.core.errors import SasCsvError
from sascsv.kinds.spark import errors, plans
from sascsv.kinds.spark.files_read import FilesRead
from sascsv.kinds.spark.guards import DIGITS, guarded
from sascsv.kinds.spark.messages import Files, Outcome, ResultColumn, View, Work

_START_SECONDS = 600
_ORIGIN = "sascsv.origin"  # Spark keeps a column's metadata for as long as it is only passed on
_PLAIN = re.compile(
    r"boolean|tinyint|smallint|int|bigint|float|double|date|string.*|timestamp_ntz"
    r"|(decimal|time|(var)?char)\(.*"
)
_STORED_AS = {"timestamp": "timestamp_ntz", "void": "double"}


def main(asked: Path, answered: Path) -> None:
    work = Work.model_validate_json(asked.read_bytes())
    try:
        spark = _session(work.executors)
    except Exception:
        traceback.print_exc()
        outcome = Outcome(has_started=False)
    else:
        outcome = attempt(spark, work)
    sys.stderr.flush()
    (unfinished := answered.with_suffix(".tmp")).write_text(outcome.model_dump_json(), "utf-8")
    unfinished.rename(answered)


def attempt(spark: Any, work: Work) -> Outcome:
    try:
        return _run(spark, work)
    except (Exception, SystemExit) as error:
        return errors.outcome_of(error, work)


def _session(executors: int) -> Any:
    spark = SparkSession.builder.appName("sascsv").getOrCreate()
    deadline = time.monotonic() + _START_SECONDS
    while len(_executors(spark)) <= executors:  # the driver counts as one
        if time.monotonic() > deadline or spark.sparkContext._jsc.sc().isStopped():
            raise TimeoutError("the executors did not join")
        time.sleep(0.1)
    spark.sparkContext.setLogLevel("OFF")
    return spark


def _executors(spark: Any) -> list[Any]:
    return plans.items(spark.sparkContext._jsc.sc().statusStore().executorList(True))


def _run(spark: Any, work: Work) -> Outcome:
    for view in work.views:
        _frame_of(spark, view).createOrReplaceTempView(_quoted(view.name))
    with FilesRead(work) as read:
        frame = _result_of(spark, work)
        read.check_frame(frame.inputFiles())
    # As in the `sql` kind, the letters that we add break only the ties that remain.
    frame = plans.in_one_order(plans.with_missing_codes(plans.in_one_order(frame)))
    fields = frame.schema.fields
    # Parquet refuses two columns of one name.
    numbered = frame.toDF(*(f"c{place}" for place in range(len(fields))))
    stored = [_storable(numbered[place], field, work) for place, field in enumerate(fields)]
    numbered.select(*stored).write.parquet(work.target)
    return Outcome(
        columns=[ResultColumn(name=f.name, origin=f.metadata.get(_ORIGIN)) for f in fields],
        tasks=[(e.hostPort(), e.completedTasks()) for e in _executors(spark) if e.totalCores()],
    )


def _result_of(spark: Any, work: Work) -> Any:
    if not work.script:
        return guarded(plans.of_query(spark, work.sql or ""))
    sys.path.insert(0, folder := os.path.dirname(os.path.abspath(work.script)))
    # The workers' Pythons may need the modules beside the script too.
    environment = spark.sparkContext.environment
    environment["PYTHONPATH"] = os.pathsep.join([folder, os.environ["PYTHONPATH"]])
    environment["PYTHONDONTWRITEBYTECODE"] = "1"
    frame = runpy.run_path(work.script)["run"](spark)
    if not isinstance(frame, DataFrame):
        raise SasCsvError(
            f"run() in {work.script} must return a Spark DataFrame, not a {type(frame).__name__}."
        )
    return frame


def _frame_of(spark: Any, view: View) -> Any:
    def read(*paths: str) -> Any:
        return spark.read.option("__globPaths__", "false").parquet(*paths)

    def part(files: Files) -> Any:
        def value(field: Any) -> Any:
            if field.name in files.stored:
                return functions.col(_quoted(files.stored[field.name]))
            return functions.lit(files.constants.get(field.name)).cast(field.dataType)

        return read(*files.paths).select(*(value(f).alias(f.name) for f in layout.schema))

    layout = read(view.layout)
    frame = reduce(lambda one, other: one.union(other), [*map(part, view.files)] or [layout])
    facts = {n: {_ORIGIN: [view.name, n], DIGITS: view.digits.get(n, 0)} for n in layout.columns}
    return frame.select(*(functions.col(_quoted(n)).alias(n, metadata=facts[n]) for n in facts))


def _storable(column: Any, field: Any, work: Work) -> Any:
    kind = field.dataType.simpleString()
    if _PLAIN.fullmatch(kind):
        return column
    if kind in _STORED_AS:
        return column.cast(_STORED_AS[kind])
    name = f"the column {field.name}" if field.name in errors.typed(work) else "a column"
    if kind.startswith("interval"):
        raise SasCsvError(
            f"{name} is an interval, which has no unit in a table. For a number of days, write "
            "datediff(LAST, FIRST); for other units, timestampdiff(SECOND, FIRST, LAST)."
        )
    raise SasCsvError(
        f"{name} is of the type {field.dataType.typeName()}, and a table holds only numbers, text, "
        "dates and times. Take it apart, as with explode() or concat_ws()."
    )


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
