"""The base of every query kind."""

from __future__ import annotations

import glob
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field

from sascsv.core.columns import Column, UnknownColumn, find_columns, matching_columns
from sascsv.core.errors import SasCsvError, nearest, some_of
from sascsv.core.params import Params
from sascsv.core.settings import Names, Settings
from sascsv.core.validation import validated
from sascsv.engine.run.compute import Computed, with_computed
from sascsv.engine.run.context import Context
from sascsv.engine.run.save_result import keep
from sascsv.engine.run.scope import Scope
from sascsv.engine.sql.condition import Condition
from sascsv.engine.sql.syntax import looks_like_path, paths_named, takes_every_column
from sascsv.engine.tables.relation import SOURCE_DATASET, Relation, Result
from sascsv.engine.tables.table import Member, MemberFiles, Table
from sascsv.engine.tables.used_columns import ALL, texts_in, used_among
from sascsv.formats.sas7bdat.display import zero_pad
from sascsv.formats.source.base import Source
from sascsv.formats.source.shape import LETTER_SUFFIX
from sascsv.kinds import MODULES
from sascsv.records.record import Record


class Query(Settings):
    """`build` also runs on empty tables before any job is queued, which is how faults are found."""

    # Runs as a job per dataset; `gather` then makes the result from their outputs.
    per_dataset: ClassVar[bool] = False
    # Whether its datasets must agree on their columns' types.
    stacks: ClassVar[bool] = True
    # Further outputs that it writes with `Context.beside`.
    also_writes: ClassVar[tuple[str, ...]] = ()
    # Raise it when the same query on the same data would give another result.
    version: ClassVar[int] = 1
    # Small input does not make it quick, so on a cluster it is always a job.
    runs_long: ClassVar[bool] = False
    # Without `select`, its result has all the columns of `from`.
    keeps_columns: ClassVar[bool] = True
    # Under `disclosure: exact`, its figures are exact. Those of other kinds stay rounded.
    may_be_exact: ClassVar[bool] = False
    # Its `files` are words of a command, so some may be outputs of that command.
    may_write_its_files: ClassVar[bool] = False
    # The memory that an engine other than DuckDB needs, whatever the data.
    engine_mb: ClassVar[int] = 0
    portion_suffix: ClassVar[str] = ".parquet"

    kind: str
    """The kind of query."""
    from_: Names = Field(alias="from", min_length=1)
    """Tables, datasets or queries. Several are stacked."""
    where: str | None = None
    """A SQL condition on the input."""
    compute: dict[str, Computed] = Field(default_factory=dict)
    """Further columns of the result: SQL expressions by name, in order."""
    select: Names = Field(default_factory=list)
    """The result's columns; all by default."""
    formats: Names = Field(default_factory=lambda: ["csv"])
    """The formats of the result."""
    inputs: Names = Field(default_factory=list)
    """Further files that it reads, by path or glob. A change to one redoes it."""

    def build(self, context: Context) -> Result:
        raise NotImplementedError

    def completed(self, context: Context, result: Result) -> Result:
        """With the columns of `compute`."""
        return with_computed(context, result, self.compute)

    def shared_with_portions(self, columns: Sequence[Column]) -> list[Column]:
        """Of all its datasets' columns, what each portion must know. No other outdates one."""
        tested = [
            name for text in self.row_expressions() for name in Condition(text).column_names()
        ]
        tested += [name.removesuffix(LETTER_SUFFIX) for name in tested]
        # Leading zeros decide what a code matches.
        shared = (c for c in columns if c.name.casefold() in tested or zero_pad(c))
        return [
            Column(c.name, c.type, format=c.format if zero_pad(c) else "")
            for c in sorted(shared, key=lambda column: column.name)
        ]

    def write_portion(self, context: Context, path: Path) -> Record:
        """Stores one dataset's share of the result, and returns what its record needs."""
        result = self.build(context)
        return keep(context, result, self.portion_columns(context, result), path)

    def gather(self, context: Context, portions: Sequence[Member]) -> Result:
        """Makes the result from the datasets' portions. Their notes are already added up."""
        stack = self.stack_portions(context, portions)
        return Result(f"FROM {stack.view}", stack.columns, is_stack=self.stacks)

    def stack_portions(self, context: Context, portions: Sequence[Member]) -> Relation:
        return context.stacked(
            [Table(name=context.scope.name, members=list(portions), stacked=self.stacks)]
        )

    def portion_columns(self, context: Context, result: Result) -> list[str]:
        """The dataset's own, in its own order, so that no other year leaves a trace in it."""
        if not self.stacks or not context.portion:
            return []
        names = [column.name for column in result.columns]
        chosen = matching_columns(
            names, [ALL] if self._takes_every_column else self.select or [ALL]
        )
        if self.compute:
            chosen.update(used_among(names, [column.sql for column in self.compute.values()]))
        [member] = context.portion.members
        own, _ = context.portion.settings_for(
            [c.name for c in MemberFiles.read(Path(member.path)).columns]
        )
        return [glob.escape(name) for name in own if name in chosen] + [SOURCE_DATASET]

    def source(self, context: Context) -> Relation:
        source = context.relation(self.from_, self.where)
        context.source_file_rows = source.file_rows
        return source

    def refuse_absent(self, context: Context, table: Relation, columns: Iterable[Column]) -> None:
        """As a key or a date, a column that a whole dataset lacks would silently lose its rows."""
        for column in columns:
            if lacking := context.lacking(table, column):
                other = next(filter(None, lacking.values()), "ITS_OTHER_NAME")
                raise UnknownColumn(
                    f"{column.name} is not in {some_of(list(lacking))}, so those rows cannot be "
                    "matched or ordered by it. If it has another name there, give their table\n"
                    f"  columns: {{{column.name}: {{also: {other}}}}}\n"
                    f"To leave them out instead, filter with where: {column.name} IS NOT NULL"
                )

    def check_each_dataset(self, context: Context, columns: Sequence[str]) -> None:
        """For kinds that do not stack: a column need be in one dataset, and `where` suit all."""
        names: dict[str, None] = {}
        for table in map(context.table, self.from_):
            stored: dict[str, None] = {}
            for member in table.members:
                context.portion = table.model_copy(update={"members": [member], "stacked": False})
                names |= dict.fromkeys(column.name for column in self.source(context).columns)
                stored |= dict.fromkeys(column.name for column in context.load(member).columns)
            table.check_settings(list(stored))
        find_columns(list(names), columns)

    def check_installed(self) -> None:
        """Raises if it needs a program that this machine lacks."""

    @property
    def sources(self) -> list[str]:
        """The tables that it stacks into its input."""
        return self.from_

    def reads(self, known: Sequence[str]) -> list[str]:
        """The tables that it reads whole, beside its sources. `known` lists all that there are."""
        named = (name for text in self.expressions() for name in Condition(text).tables)
        return tables_among(list(named), known)

    def columns_used(self, table: str) -> list[str]:
        """Texts that name or match each column that it needs of a table that it reads."""
        is_source = table.casefold() in map(str.casefold, self.from_)
        if (is_source and self.keeps_columns and not self.select) or self._takes_every_column:
            return [ALL]
        no_columns = {"kind", "from_", "formats", "inputs", "values", "codes", "other"}
        return list(texts_in(list(self.model_dump(exclude=no_columns).values())))

    @property
    def _takes_every_column(self) -> bool:
        return any(takes_every_column(f"SELECT ({text}\n)") for text in self.expressions())

    def row_expressions(self) -> list[str]:
        """The SQL expressions that the user wrote about its inputs' rows."""
        return [self.where] if self.where else []

    def expressions(self) -> list[str]:
        return [*self.row_expressions(), *(column.sql for column in self.compute.values())]

    def files(self) -> list[str]:
        """Globs for the files that it may read, and whose change must redo it."""
        return self.needed_files()

    def needed_files(self) -> list[str]:
        """Those of them that must exist."""
        named = paths_named("", {"all": [Condition(text).tree for text in self.expressions()]})
        return [*named, *self.inputs]

    def typed(self) -> str:
        """All that the user wrote for it."""
        return self.model_dump_json(exclude_defaults=True)

    def code_lists(self) -> list[str]:
        return []

    def with_params(self, params: Params) -> Self:
        """For the text that it reads from files. Its settings have theirs already."""
        return self

    @property
    def params_in_files(self) -> Params:
        return {}

    @property
    def scans_each_dataset(self) -> bool:
        return self.per_dataset

    @property
    def node_count(self) -> int:
        """Of its job on a cluster."""
        return 1

    @property
    def count_tables(self) -> list[str]:
        """The suffix of the table of counts beside its result, if it has one."""
        return []

    def count_table(self, scope: Scope, record: Record) -> Source:
        """From the notes in the result's record, and fit to be published."""
        raise NotImplementedError

    @property
    def result_formats(self) -> list[str]:
        return self.formats

    @property
    def result_columns(self) -> list[str]:
        return self.select

    @property
    def has_fixed_columns(self) -> bool:
        """If not, queries that read this one can be checked only when they run."""
        return True

    @property
    def uses_person(self) -> bool:
        """Whether it reads the study's `person` column without naming it."""
        return bool(self.threshold)

    @property
    def threshold(self) -> int:
        """Its `suppress_below`, if it has one."""
        return 0

    @property
    def is_protected(self) -> bool:
        """Whether its result may be published. A filter's rows never may."""
        return bool(self.threshold) and not self.keeps_columns


def tables_among(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """SQL names a file as it names a table."""
    folded = {name.casefold() for name in known}
    return [name for name in names if name.casefold() in folded or not looks_like_path(name)]


def parse_query(name: str, settings: Any) -> Query:
    kind = settings.get("kind") if isinstance(settings, dict) else None
    if not isinstance(kind, str):
        raise SasCsvError(f"queries.{name}: it needs a kind: {', '.join(MODULES)}.")
    if kind not in MODULES:
        raise SasCsvError(
            f"queries.{name}.kind: there is no kind {kind!r}.{nearest(kind, MODULES)}"
        )
    model: type[Query] = import_module(MODULES[kind]).KIND
    return validated(model, settings, ("queries", name))
