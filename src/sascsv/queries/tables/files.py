"""A file that SQL names by its path, as a table. Only what the SQL may use is decoded."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from sascsv.formats.convert import write_unstaged
from sascsv.formats.inputs import find_datasets, holds_data
from sascsv.formats.location import file_of
from sascsv.formats.opening import open_source
from sascsv.formats.registry import split_input
from sascsv.formats.source.shape import LETTER_SUFFIX
from sascsv.formats.values.unusual import describe_unusual
from sascsv.options import Options
from sascsv.queries.sql import syntax
from sascsv.queries.tables.table import Member, Table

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
    if said.format or said.is_text or said.packing in ("zip", "bz2") or name.endswith("/*"):
        return True
    return ("." in name or "/" in name) and file.is_file() and holds_data(file)


def files_named(name: str) -> dict[str, Path]:
    """Returns the datasets that a glob matches, or the one file of that name."""
    path = Path(os.path.expanduser(name))
    if not glob.has_magic(name) or file_of(path).is_file():
        return {name: path}
    return {dataset.name: dataset.path for dataset in find_datasets([name]).values()}


def file_table(
    name: str, sql: str | None, options: Options, folder: Path, say: Callable[[str], None]
) -> FileTable:
    """Copies the columns that `sql` may use, or all of them, to `folder`. A glob is stacked."""
    paths, members, names = files_named(name), [], []
    named = {
        each
        for word in syntax.words(sql or "")
        for each in (word, word.removesuffix(LETTER_SUFFIX))
    }
    takes_all = sql is None or syntax.takes_every_column(sql)
    first_rows = _first_rows(sql) if sql else None
    options = replace(options, value_labels=False, rows=options.rows or first_rows)
    folder.mkdir(exist_ok=True)
    for number, (title, path) in enumerate(paths.items()):
        with open_source(path, options) as whole:
            names += [column.name for column in whole.columns]
            used = [
                i for i, c in enumerate(whole.columns) if takes_all or c.name.casefold() in named
            ]
            # Even a bare count of rows needs some column.
            source = whole.narrowed(used or range(len(whole.columns))[:1])
            record = write_unstaged(source, copy := folder / f"{number}.parquet")
        for sentence in describe_unusual(record.unusual).values():
            say(f"{title}: {sentence}")
        members.append(Member(name=title, path=str(copy)))
    table = Table(name=name, members=members, stacked=name not in paths)
    return FileTable(table, list(paths.values()), names)


def _first_rows(sql: str) -> tuple[int, int] | None:
    """For SELECT a, b FROM 'file' LIMIT n, with nothing else."""
    tree = syntax.parse(sql) or {}
    words = [token.casefold() for _, token in syntax.tokens(syntax.without_semicolon(sql))]
    is_plain = (
        tree.get("from_table", {}).get("type") == "BASE_TABLE"
        and all(item["class"] in ("STAR", "COLUMN_REF") for item in tree["select_list"])
        and _CHOOSING.isdisjoint(words)
    )
    is_limited = is_plain and words[-2] == "limit" and words[-1].isdigit()
    return (0, int(words[-1])) if is_limited else None
