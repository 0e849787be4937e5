"""Spark SQL or a PySpark script, on one machine or on the nodes of a Slurm job."""

from __future__ import annotations

import ast
import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from sascsv.core.columns import Column
from sascsv.core.errors import PlacedError, SasCsvError, StorageError, wrap_os_errors
from sascsv.core.settings import Names
from sascsv.engine.database import files_matching, quoted, read_parquet
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import Relation, Result, listed
from sascsv.engine.tables.used_columns import ALL
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX
from sascsv.kinds.base import Demands, Query
from sascsv.kinds.spark.installation import find_spark
from sascsv.kinds.spark.launch import OWN_MB, Share, granted_nodes, run_driver
from sascsv.kinds.spark.messages import ResultColumn, Work
from sascsv.kinds.spark.views import view_of


class Spark(Query):
    from_: Names = Field(alias="from", min_length=1)
    """Tables, datasets, queries or code lists. Each is a view of that name."""
    sql: str | None = None
    """A query in Spark SQL."""
    script: str | None = None
    """A Python file whose `run(spark)` returns a DataFrame, in place of `sql`."""
    nodes: int = Field(1, ge=1, le=1000, exclude=True)
    """How many nodes its Slurm job gets. A change to this alone does not redo it."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.sql is None) == (self.script is None):
            raise ValueError("give either sql or script")
        if self.where:
            raise ValueError("put the condition into the SQL or the script, not into `where`")
        if patterns := list(filter(glob.has_magic, self.from_)):
            raise ValueError(f"a view needs a name, so make {patterns[0]!r} an entry of `tables`")
        return self

    @property
    def sources(self) -> list[str]:
        return []

    @property
    def demands(self) -> Demands:
        return Demands(may_be_slow=True, nodes=self.nodes, engine_mb=OWN_MB)

    @property
    def has_fixed_columns(self) -> bool:
        return False

    def check_installed(self) -> None:
        find_spark()

    def reads(self, known: Sequence[str]) -> list[str]:
        return [*self.from_, *super().reads(known)]

    def columns_used(self, table: str) -> list[str]:
        if self.sql is None or _may_take_every_column(self.sql):
            return [ALL]
        return [self.sql.replace("``", "`"), *super().columns_used("")]

    def needed_files(self) -> list[str]:
        return [*([glob.escape(self.script)] if self.script else []), *super().needed_files()]

    def typed(self) -> str:
        script = Path(self.script or "")
        return super().typed() + (script.read_text(errors="replace") if script.is_file() else "")

    def build(self, context: Context) -> Result:
        names = list({name.casefold(): name for name in self.from_}.values())
        if self.script:
            _check_script(Path(self.script))
        context.tables.note_words(" ".join(re.findall(r"\w+", self.typed())))
        if context.checking:  # Spark takes too long to start for a dry run
            return Result(f"FROM {next(iter(context.tables.expose(names)))}")
        spark, folder = find_spark(), context.files.shared_scratch.absolute()
        views = [view_of(context, name, folder / str(n)) for n, name in enumerate(names)]
        share = Share(granted_nodes(self.nodes), context.threads, context.memory_mb)
        work = Work(
            views=[view for view, _ in views],
            sql=self.sql,
            script=self.script,
            known_files=[str(path) for pattern in self.files() for path in files_matching(pattern)],
            executors=share.nodes if share.nodes > 1 else 0,
            target=str(folder / "result"),
        )
        size = sum(os.path.getsize(p) for view in work.views for f in view.files for p in f.paths)
        context.log(f"Spark {spark.version} starts on {share.nodes} node(s)")
        outcome = run_driver(spark, work, share, size)
        if outcome.failure:
            failure = PlacedError if outcome.is_permanent else StorageError
            raise failure(f"query {context.scope.name}: {outcome.failure}")
        for executor, tasks in outcome.tasks:
            context.log(f"the executor at {executor} ran {tasks:,} tasks")
        context.notes.libraries["spark"] = spark.version
        for _, relation in views:
            context.notes.add_absences(relation)
        origin = f"the script {self.script!r}" if self.script else f"this SQL: {self.sql!r}"
        context.script.append(
            f"-- Spark computes _spark from {listed(map(repr, names))}, by {origin}"
        )
        _define_result(context, context.files.shared_scratch / "result")
        columns = _inherited(context, outcome.columns, {v.name: r for v, r in views})
        fields = (f"c{n} AS {quoted(column.name)}" for n, column in enumerate(outcome.columns))
        return Result(f"SELECT {listed(fields)} FROM _spark", columns, hidden=(), is_tidy=False)


def _may_take_every_column(sql: str) -> bool:
    """Tells whether the SQL may use a column that it does not name.

    It judges by the words, since only Spark can parse the SQL. A FROM with no SELECT takes
    all columns.
    """
    words = re.findall(r"\w+|[*\\]|\|>", re.sub(r"count\( *\* *\)", "", sql.casefold()))
    signs = {"*", "\\", "|>", "natural", "pivot", "unpivot", "table", "identifier"}
    return bool(signs.intersection(words)) or words.count("from") > words.count("select")


def _check_script(path: Path) -> None:
    with wrap_os_errors("read", path):
        source = path.read_bytes()
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError as error:
        raise SasCsvError(f"{path}, line {error.lineno}: {error.msg}.") from None
    if not any(
        getattr(node, key, "") == "run" for node in nodes for key in ("name", "asname", "id")
    ):
        raise SasCsvError(f"{path} must define run(spark), which returns a DataFrame.")


def _define_result(context: Context, folder: Path) -> None:
    """Defines the view `_spark` over the parts of Spark's result.

    The parts have different names in each run, so they are kept out of the .sql file.
    """
    parts = sorted(folder.glob("part-*.parquet"), key=lambda part: int(part.name.split("-")[1]))
    context.fetch(f"CREATE TEMP VIEW _spark AS FROM {read_parquet(*parts)}")


def _inherited(
    context: Context, found: Sequence[ResultColumn], tables: Mapping[str, Relation]
) -> list[Column]:
    """Returns the result columns that are passed on unchanged, with their labels and formats."""
    names, columns = {column.name.casefold() for column in found}, []
    for each in found:
        if each.origin and (column := (table := tables[each.origin[0]]).get(each.origin[1])):
            columns.append(replace(column, name=each.name))
            has_missing_codes = (each.name + MISSING_CODE_SUFFIX).casefold() in names
            if column.name in table.with_missing_codes and not has_missing_codes:
                context.notes.warnings.append(
                    f"the special missings of {each.name} are plain ones in the result. "
                    f"To keep them, select {column.name}{MISSING_CODE_SUFFIX} too."
                )
    return columns


KIND = Spark
