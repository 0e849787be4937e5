"""The functions that `import sascsv` offers. Each imports only what it needs."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

StrPath = str | PathLike[str]


def convert(source: StrPath, output: StrPath, **options: Any) -> dict[str, Any]:
    """Converts one file, by the two extensions, and returns the output's record.

    >>> sascsv.convert("claims.sas7bdat", "claims.parquet", columns=["ENROLID", "DX*"])
    """
    from sascsv.core.options import Options
    from sascsv.formats.convert import convert_file

    return convert_file(Path(source), Path(output), Options.checked(options)).to_json()


def info(source: StrPath, **options: Any) -> dict[str, Any]:
    """Returns a file's row count, columns, encoding and compression.

    For a SAS7BDAT file, only the metadata is read.
    """
    from sascsv.core.options import Options
    from sascsv.formats.convert import describe
    from sascsv.formats.opening import open_source

    with open_source(Path(source), Options.checked(options)) as opened:
        return describe(opened)


def scan(source: StrPath, *, survey_all: bool = False, **options: Any) -> pl.LazyFrame:
    """Returns a LazyFrame that decodes only the columns and rows asked for.

    It has the same types as Parquet output. The first 256 MB decide which columns need a
    `__missing` companion, and which date columns hold values that are not valid dates. A
    later value that does not fit is an error; `survey_all` examines all values instead.

    A glob stacks the files that it matches by column name, and adds `source_dataset`.

    >>> sascsv.scan("claims_*.sas7bdat").filter(pl.col("DX1") == "E119").collect()
    """
    from sascsv.core.options import Options
    from sascsv.formats.dataframes.scan import scan_files

    return scan_files(Path(source), Options.checked(options), survey_all)


def table(name: str, study: StrPath = ".") -> pl.LazyFrame:
    """Returns a study's dataset, table or query result as a LazyFrame.

    The table's settings are applied, and the types are those of Parquet output.

    >>> sascsv.table("drugs").group_by("NDCNUM").len().collect()
    """
    from sascsv.commands.table import scan_table

    return scan_table(name, Path(study))


def sql(query: str, study: StrPath | None = None) -> pl.DataFrame:
    """Runs DuckDB SQL on files, and on a study's datasets, tables and results, as the command does.

    The study is the one in the working directory, if any. With `study`, paths start in that folder.

    >>> sascsv.sql("SELECT REGION, count(*) AS n FROM 'claims_*.sas7bdat' GROUP BY ALL")
    """
    from sascsv.commands.table import frame_of_sql

    return frame_of_sql(query, None if study is None else Path(study))


def write(
    table: Any, output: StrPath, *, label: str = "", like: StrPath | None = None, **options: Any
) -> dict[str, Any]:
    """Writes a Polars, pandas or Arrow table in the format of the extension. Returns the record.

    Columns keep the labels and formats of the same names in `scan` or `table`, while the frame is
    lazy. For any other frame, `like` names the file to take them from.

    >>> sascsv.write(frame, "cohort.sas7bdat", declare={"PAY": {"format": "DOLLAR10.2"}})
    """
    from sascsv.core.options import Options
    from sascsv.formats.dataframes.write import write_frame

    model = Path(like) if like else None
    return write_frame(table, Path(output), label, model, Options.checked(options)).to_json()


def workflow_root() -> Path:
    """Returns the folder of the Snakefile, in the installed package or the checkout."""
    package = Path(__file__).parent
    return package / "bundle" if (package / "bundle").is_dir() else package.parents[1]
