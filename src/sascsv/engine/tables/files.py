"""A file that SQL names by its path, as a table. Only what the SQL may use is decoded."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from sascsv.core.options import Declaration, Options
from sascsv.core.unusual import describe_unusual
from sascsv.engine.database import Connection, files_matching, literal, quoted
from sascsv.engine.sql import syntax
from sascsv.engine.tables.relation import listed
from sascsv.engine.tables.table import Member, Table
from sascsv.formats.convert import write_unstaged
from sascsv.formats.inputs import files_named, holds_data
from sascsv.formats.location import file_of, locate
from sascsv.formats.opening import open_source
from sascsv.formats.registry import FORMATS, split_input
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX
from sascsv.records.record import Record, read_record

_CHOOSING = {"(", "distinct", "with", "where", "group", "having", "order", "qualify", "offset"}
_CHOOSING |= {"sample", "tablesample"}


@dataclass(frozen=True)
class FileTable:
    table: Table
    files: list[Path]
    names: list[str]  # of all its columns, decoded or not


def names_files(name: str) -> bool:
    """Tells whether a table's name is the path or glob of files that one of our readers takes."""
    file, said = file_of(Path(os.path.expanduser(name))), split_input(name)
    if is_foreign_parquet(name):
        return False
    if said.format or said.is_text or said.compression in ("zip", "bz2") or name.endswith("/*"):
        return True
    return ("." in name or "/" in name) and file.is_file() and holds_data(file)


def is_foreign_parquet(name: str) -> bool:
    """Tells whether it names only other programs' Parquet files, whose types DuckDB keeps."""
    files = files_matching(name) if name.casefold().endswith(".parquet") else []
    return bool(files) and not any(map(read_record, [Path(name).expanduser(), *files]))


def foreign_parquet(connection: Connection, path: str) -> str:
    """Returns a SELECT of those files in which NaN and blank text are missing, as in our tables."""
    rows = connection.sql(read := f"FROM read_parquet({literal(path)}, union_by_name = true)")
    tests = {"varchar": "{} = ''", "double": "isnan({})", "float": "isnan({})"}
    fields = (
        f"if({test.format(name)}, NULL, {name}) AS {name}" if (test := tests.get(kind.id)) else name
        for name, kind in zip(map(quoted, rows.columns), rows.types, strict=True)
    )
    return f"SELECT {listed(fields)} {read}"


def is_csv(path: Path) -> bool:
    return FORMATS[locate(path).reader_format()].is_delimited


def file_table(
    name: str, sql: str | None, options: Options, folder: Path, say: Callable[[str], None]
) -> FileTable:
    """Copies the columns that `sql` may use, or all of them, to `folder`. A glob is stacked."""
    paths, members, names = files_named(name), [], list[str]()
    named = {
        each
        for word in syntax.words(sql or "")
        for each in (word, word.removesuffix(MISSING_CODE_SUFFIX))
    }
    takes_all = sql is None or syntax.takes_every_column(sql)
    first_rows = _first_rows(sql) if sql else None
    options = replace(options, value_labels=False, rows=options.rows or first_rows)
    folder.mkdir(exist_ok=True)

    def copy_of(path: Path, copy: Path, as_text: Collection[str] = ()) -> Record:
        declared = options.declare | {glob.escape(name): Declaration("text") for name in as_text}
        with open_source(path, replace(options, declare=declared)) as whole:
            names.extend(column.name for column in whole.columns)
            used = [
                n for n, c in enumerate(whole.columns) if takes_all or c.name.casefold() in named
            ]
            return write_unstaged(whole.narrowed(used or [0][: len(whole.columns)]), copy)

    copies = {title: folder / f"{number}.parquet" for number, title in enumerate(paths)}
    records = {title: copy_of(path, copies[title]) for title, path in paths.items()}
    texts = {c.name.casefold() for own in records.values() for c in own.columns if c.type == "text"}
    for title, record in records.items():
        # Codes that are all digits in one CSV file are text if they are in another.
        others = [c.name for c in record.columns if c.type != "text" and c.name.casefold() in texts]
        if others and is_csv(paths[title]):
            record = copy_of(paths[title], copies[title], others)
        for sentence in describe_unusual(record.unusual).values():
            say(f"{title}: {sentence}")
        members.append(Member(name=title, path=str(copies[title])))
    table = Table(name=name, members=members, stacked=name not in paths)
    return FileTable(table, list(paths.values()), names)


def _first_rows(sql: str) -> tuple[int, int] | None:
    """Returns the row range of a plain SELECT a, b FROM 'file' LIMIT n, or else None."""
    tree = syntax.parse(sql) or {}
    words = [token.casefold() for _, token in syntax.tokens(syntax.without_semicolon(sql))]
    is_plain = (
        tree.get("from_table", {}).get("type") == "BASE_TABLE"
        and all(item["class"] in ("STAR", "COLUMN_REF") for item in tree["select_list"])
        and _CHOOSING.isdisjoint(words)
    )
    is_limited = is_plain and words[-2] == "limit" and words[-1].isdigit()
    return (0, int(words[-1])) if is_limited else None
