"""The base of every query kind."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from sascsv.core.errors import SasCsvError, choices, prefixed
from sascsv.core.params import Params
from sascsv.core.settings import Names, Settings
from sascsv.core.validation import validated
from sascsv.engine.run.compute import Computed, with_computed
from sascsv.engine.run.context import Context
from sascsv.engine.run.scope import Scope
from sascsv.engine.sql.condition import Condition
from sascsv.engine.sql.determinism import depends_on_order
from sascsv.engine.sql.syntax import looks_like_path, paths_named, takes_every_column
from sascsv.engine.tables.relation import Relation, Result
from sascsv.engine.tables.used_columns import ALL, texts_in
from sascsv.formats.source.base import Source
from sascsv.kinds import MODULES
from sascsv.records.record import Record


@dataclass(frozen=True)
class Demands:
    """Says what a query's job needs beyond what the size of its input suggests."""

    may_be_slow: bool = False  # then it never runs on a login node
    needs_all_memory: bool = False  # of `query_memory_mb`, since it cannot spill to disk
    nodes: int = 1
    engine_mb: int = 0  # for an engine other than DuckDB


class Query(Settings):
    """The base class of all kinds of query.

    `build` also runs on empty tables before any job is queued, which is how errors are
    found.
    """

    # Further outputs that it writes with `Context.beside`.
    also_writes: ClassVar[tuple[str, ...]] = ()
    # The formats that it allows besides those of any table.
    own_formats: ClassVar[tuple[str, ...]] = ()
    # Raise it when the same query on the same data would give another result.
    version: ClassVar[int] = 1
    # Without `select`, its result has all the columns of `from`.
    keeps_columns: ClassVar[bool] = True
    # Under `disclosure: exact`, its figures are exact. Those of other kinds stay rounded.
    may_be_exact: ClassVar[bool] = False
    # Its `files` are words of a command, so some may be outputs of that command.
    may_write_its_files: ClassVar[bool] = False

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
    """Other files that the query reads, by path or glob. The query runs again if one changes."""
    intermediate: bool = False
    """The query only feeds later ones. It writes no files, and computes only the rows they need."""

    @model_validator(mode="after")
    def _intermediate_has_no_files(self) -> Self:
        if self.intermediate and (self.also_writes or "formats" in self.model_fields_set):
            cause = (
                f"a {self.kind} is there for its files" if self.also_writes else "it has formats"
            )
            raise ValueError(f"an intermediate query writes no files, but {cause}")
        return self

    def build(self, context: Context) -> Result:
        raise NotImplementedError

    def completed(self, context: Context, result: Result) -> Result:
        """Returns the result with the columns of `compute` added."""
        return with_computed(context, result, self.compute)

    def source(self, context: Context) -> Relation:
        return self.narrowed(context, context.tables.relation(self.from_, self.where))

    def narrowed(self, context: Context, rows: Relation) -> Relation:
        """Returns the query's source: those of the rows whose people its readers need."""
        source = context.tables.of_needed_people(rows)
        context.tables.source_file_rows = source.file_rows
        return source

    @property
    def demands(self) -> Demands:
        return Demands()

    def check_installed(self) -> None:
        """Raises if it needs a program that this machine lacks."""

    @property
    def sources(self) -> list[str]:
        """Returns the tables that the query stacks into its input."""
        return self.from_

    def reads(self, known: Sequence[str]) -> list[str]:
        """Returns the tables that the query reads whole, apart from its sources.

        `known` lists all the tables that exist.
        """
        named = (name for text in self.expressions() for name in Condition(text).tables)
        return tables_among(list(named), known)

    def treats_people_apart(self, person: str) -> bool:
        """Tells whether a person's rows follow from only that person's rows in `from`."""
        return False

    def reads_by_person(self, person: str) -> list[str]:
        """Returns the tables of which it uses only the rows of the people in `from`."""
        return []

    def columns_used(self, table: str) -> list[str]:
        """Returns texts that name or match each column that the query needs from a table."""
        is_source = table.casefold() in map(str.casefold, self.from_)
        if (is_source and self.keeps_columns and not self.select) or self._takes_every_column:
            return [ALL]
        no_columns = {"kind", "from_", "formats", "inputs", "values", "codes", "other", "title"}
        return list(texts_in(list(self.model_dump(exclude=no_columns).values())))

    @property
    def _takes_every_column(self) -> bool:
        return any(takes_every_column(f"SELECT ({text}\n)") for text in self.expressions())

    def row_expressions(self) -> list[str]:
        """Returns the SQL expressions that the user wrote about the input rows."""
        return [self.where] if self.where else []

    def check_syntax(self) -> None:
        """Raises if one of its SQL expressions cannot be parsed, and names that setting."""
        expressions = set(self.expressions())
        for path, text in _texts_by_path(self.model_dump(exclude={"kind", "from_"})):
            if text in expressions:
                with prefixed(path):
                    Condition(text)

    def conditions(self) -> list[tuple[str, str]]:
        """Returns the name and the SQL of each condition that a row must meet, in order."""
        return [("`where`", self.where)] if self.where else []

    def windows_in_words(self) -> list[str]:
        """Returns a sentence for each window of days that the query uses."""
        return []

    def expressions(self) -> list[str]:
        return [*self.row_expressions(), *(column.expression for column in self.compute.values())]

    @property
    def is_row_wise(self) -> bool:
        """Tells whether none of its SQL looks at other rows, or depends on their order."""
        conditions = map(Condition, self.expressions())
        return not any(each.has_subquery or depends_on_order(each.tree) for each in conditions)

    def files(self) -> list[str]:
        """Globs for the files that it may read, and whose change must redo it."""
        return self.needed_files()

    def needed_files(self) -> list[str]:
        """Returns the files that the query reads and that must exist."""
        named = paths_named("", {"all": [Condition(text).tree for text in self.expressions()]})
        return [*named, *self.inputs]

    def typed(self) -> str:
        """Returns everything that the user wrote for the query, as one text."""
        return self.model_dump_json(exclude_defaults=True)

    def code_lists(self) -> list[str]:
        return []

    def with_params(self, params: Params) -> Self:
        """Returns the query with the parameters applied to the text that it reads from files.

        The parameters have already been substituted into its settings.
        """
        return self

    @property
    def params_in_files(self) -> Params:
        return {}

    @property
    def count_tables(self) -> list[str]:
        """Returns the suffix of the table of counts written beside the result, if any."""
        return []

    def count_table(self, scope: Scope, record: Record) -> Source:
        """Returns a publishable table of counts, made from the notes in the result's record."""
        raise NotImplementedError

    @property
    def count_figure_suffixes(self) -> list[str]:
        return []

    def count_figures(self, scope: Scope, record: Record) -> dict[str, str]:
        """Returns an SVG drawing of the table of counts for each of those suffixes."""
        return {}

    @property
    def result_formats(self) -> list[str]:
        return self.formats

    @property
    def result_columns(self) -> list[str]:
        return self.select

    @property
    def has_fixed_columns(self) -> bool:
        """Tells whether the result's columns are known before the query runs.

        If not, queries that read this one can be checked only when they run.
        """
        return True

    @property
    def uses_person(self) -> bool:
        """Tells whether the query reads the study's `person` column without naming it."""
        return bool(self.threshold)

    @property
    def threshold(self) -> int:
        """Returns the query's `suppress_below`, or 0 if it has none."""
        return 0

    @property
    def is_protected(self) -> bool:
        """Tells whether the result may be published. A filter's rows never may."""
        return bool(self.threshold) and not self.keeps_columns


def _texts_by_path(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{path}", text) for path, text in _texts_by_path(value))
        elif isinstance(value, str):
            yield key, value


def tables_among(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """Returns the names that are tables and not files, which SQL names in the same way."""
    folded = {name.casefold() for name in known}
    return [name for name in names if name.casefold() in folded or not looks_like_path(name)]


def parse_query(name: str, settings: Any) -> Query:
    kind = settings.get("kind") if isinstance(settings, dict) else None
    if not isinstance(kind, str):
        raise SasCsvError(f"queries.{name}: it needs a kind: {', '.join(MODULES)}.")
    if kind not in MODULES:
        raise SasCsvError(
            f"queries.{name}.kind: there is no kind {kind!r}.{choices(kind, MODULES)}"
        )
    model: type[Query] = import_module(MODULES[kind]).KIND
    return validated(model, settings, ("queries", name))
