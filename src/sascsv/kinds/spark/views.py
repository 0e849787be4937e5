"""A study's tables as files for Spark, on the file system that the nodes share."""

from __future__ import annotations

from itertools import groupby
from pathlib import Path

from sascsv.core.errors import wrap_os_errors
from sascsv.engine.database import literal, quoted
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import ROW, ROW_BITS, Relation
from sascsv.engine.tables.stack import Stack
from sascsv.formats.sas7bdat.display import zero_pad
from sascsv.kinds.spark.messages import Files, View


def view_of(context: Context, name: str, folder: Path) -> tuple[View, Relation]:
    """Returns the Spark view of a table or code list, and its relation.

    Spark reads the stored files directly, except those whose values a table's settings
    change. DuckDB copies those first, so that the settings mean the same as in every other
    query.
    """

    def copy(sql: str, target: str) -> str:
        path = str(folder / f"{target}.parquet")
        context.fetch(f"COPY ({sql}) TO {literal(path)} (FORMAT parquet)")
        return path

    def link(file: Path, number: int) -> str:
        """Links to a file under a numeric name, and returns the link's path.

        Spark would skip a name that starts with _, and refuse one with a colon.
        """
        (path := folder / f"{number}.parquet").symlink_to(file.absolute())
        return str(path)

    with wrap_os_errors("write", folder):
        folder.mkdir()
    if name.casefold() not in context.scope.tables:  # a code list
        [relation] = context.tables.expose([name]).values()
        select = f"FROM {quoted(name)}"
        same = {column.name: column.name for column in relation.columns}
        parts = [Files(paths=[copy(select, "codes")], stored=same)]
    else:
        table = context.tables.named(name)
        relation = context.tables.stacked([table])
        select, parts = relation.select(relation.columns), []
        files = enumerate(Stack([table], context.tables.load).files(relation))
        for passed, alike in groupby(files, lambda file: file[1][1]):
            paths = {number: path for number, (path, _) in alike}
            if passed:
                linked = [link(path, number) for number, path in paths.items()]
                parts.append(Files(paths=linked, stored=passed.stored, constants=passed.constants))
            else:
                first, last = min(paths) << ROW_BITS, (max(paths) + 1) << ROW_BITS
                rows = f"{select} WHERE {ROW} >= {first} AND {ROW} < {last}"
                same = {field: field for field in relation.sql_types()}
                parts.append(Files(paths=[copy(rows, str(min(paths)))], stored=same))
    digits = {column.name: pad for column in relation.columns if (pad := zero_pad(column))}
    layout = copy(f"{select} LIMIT 0", "layout")
    return View(name=name, layout=layout, files=parts, digits=digits), relation
