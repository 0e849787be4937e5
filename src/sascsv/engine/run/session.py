"""A DuckDB connection that names its views, and keeps its statements for the .sql file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from sascsv.engine import database
from sascsv.engine.database import quoted
from sascsv.engine.errors import reworded
from sascsv.engine.run.scope import Scope
from sascsv.engine.sql.determinism import depends_on_order
from sascsv.engine.sql.syntax import Node, nodes

_LONG_LIST = 100


class Session:
    """The DuckDB session of one query.

    While it is `checking`, the tables are empty stand-ins, and nothing may be written.
    """

    def __init__(
        self, connection: database.Connection, scope: Scope, memory_mb: int, checking: bool
    ) -> None:
        self.connection, self.scope = connection, scope
        self.memory_mb, self.checking = memory_mb, checking
        self.script: list[str] = []
        self.kept_as_numbers: set[str] = set()  # date columns that an error may be about
        self._names = 0
        self._defined: dict[str, str] = {}
        self._texts: dict[tuple[str, ...], str] = {}

    def new_name(self, hint: str) -> str:
        self._names += 1
        return f"{hint}_{self._names}"

    def execute(self, sql: str) -> None:
        """Runs a statement, and keeps it for the .sql file."""
        self.script.append(sql)
        self.fetch(sql)

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql).fetchall()

    def repeats(self, view: str, field: str) -> bool:
        """Tells whether any value of the field is in several rows."""
        [[found]] = self.fetch(f"SELECT count({field}) > count(DISTINCT {field}) FROM {view}")
        return bool(found)

    def count(self, view: str, condition: str = "") -> int:
        test = condition and f" WHERE {condition}"
        return int(self.fetch(f"SELECT count(*) FROM {view}{test}")[0][0])

    def define(self, hint: str, sql: str, keep: bool = False, equivalent: str = "") -> str:
        """Names a SELECT: as a view, or with `keep` as a table that is computed once.

        If it reads scratch files, the .sql file shows the plain SQL that is `equivalent` to it.
        """
        name = quoted(self.new_name(f"_{hint}"))
        start = f"CREATE TEMP {'TABLE' if keep else 'VIEW'} {name} AS\n"
        self.script.append(start + (equivalent or sql))
        self.fetch(start + sql)
        return name

    def define_once(self, hint: str, sql: str) -> str:
        """Defines a table for a SELECT, or reuses the one already defined for that SELECT."""
        if sql not in self._defined:
            self._defined[sql] = self.define(hint, sql, keep=True)
        return self._defined[sql]

    def adopt(self, hint: str, table: pa.Table, equivalent: str = "") -> str:
        """Names a table that was computed outside SQL. The .sql file shows any `equivalent`."""
        self.connection.register(name := self.new_name(f"_{hint}"), table)
        self.script.append(
            f"CREATE TEMP VIEW {quoted(name)} AS\n{equivalent}"
            if equivalent
            else f"-- {name} is computed outside SQL, from the views above"
        )
        return quoted(name)

    def texts(self, values: Sequence[str]) -> str:
        """Returns a table that holds the values in the column `text`.

        The values may be data, which the .sql file must not list.
        """
        if (key := tuple(values)) not in self._texts:
            self._texts[key] = self.adopt("texts", pa.table({"text": pa.array(key, pa.string())}))
        return self._texts[key]

    def make_repeatable(self, tree: Node | None) -> None:
        """Sets one thread and a fixed seed if the SQL is random or depends on row order."""
        if depends_on_order(tree):
            self.execute("SET threads = 1")
            self.execute("SELECT setseed(0)")

    def join_long_lists(self, tree: Node | None) -> bool:
        """Allows a join for an IN list that is too long to test value by value.

        Returns whether there is such a list, in which case the order of the rows is lost.
        """
        lists = (n for n in nodes(tree) if n.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN"))
        if found := any(len(node["children"]) > _LONG_LIST for node in lists):
            self.execute("RESET disabled_optimizers")
        return found

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Converts DuckDB's errors to ours, and rewords those that would quote the data."""
        try:
            yield
        except RuntimeError as error:
            if "interrupted" not in str(error):
                raise
            raise KeyboardInterrupt from None  # DuckDB has swallowed the signal's own exception
        except (duckdb.Error, OSError) as error:
            if getattr(error, "errno", None):
                raise
            name, kept = self.scope.name, sorted(self.kept_as_numbers)
            raise reworded(error, name, self.memory_mb, self.checking, kept) from None
