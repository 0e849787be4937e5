"""DuckDB, set up the same way wherever it is used."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from sascsv.core.staging import scratch_folder

Connection = duckdb.DuckDBPyConnection


@contextmanager
def connect(threads: int, memory_mb: int) -> Iterator[Connection]:
    """Keeps within the threads and memory, spills to TMPDIR, and downloads nothing."""
    with scratch_folder() as scratch:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "threads": threads,
            "memory_limit": f"{memory_mb}MB",
            "temp_directory": str(scratch),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "enable_external_file_cache": False,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            connection.execute("SET parquet_metadata_cache = true")  # each statement binds anew
            yield connection


def restrict(connection: Connection, paths: Sequence[Path], patterns: Sequence[str]) -> None:
    """Restricts the connection to these files, these folders' contents and these globs."""
    patterns = [os.path.expanduser(pattern) for pattern in patterns]
    named = [
        *map(str, paths),
        *patterns,
        *(m for p in patterns for m in map(str, files_matching(p))),
    ]
    named += [glob.escape(name) for name in named]
    folders = [
        spelling
        for name in named
        if name.endswith(os.sep) or os.path.isdir(name)
        for spelling in (name, glob.escape(name))
    ]
    for setting, allowed in (("allowed_paths", named), ("allowed_directories", folders)):
        connection.execute(
            f"SET {setting} = ?", [list(dict.fromkeys(map(os.path.abspath, allowed)))]
        )
    connection.execute("SET enable_external_access = false")


def files_matching(pattern: str) -> list[Path]:
    """Returns the file of that name, the files that the glob matches, or a folder's files."""
    pattern = os.path.expanduser(pattern)
    if os.path.isfile(pattern):
        return [Path(pattern)]
    if os.path.isdir(pattern):
        pattern = os.path.join(glob.escape(pattern), "**")
    found = glob.glob(pattern, recursive=True, include_hidden=True)
    return sorted(Path(path) for path in found if os.path.isfile(path))


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def read_parquet(*paths: Path) -> str:
    """Returns SQL that reads the rows of these Parquet files.

    The names are escaped, since DuckDB would treat them as globs, or expand a leading ~.
    """
    names = [literal(glob.escape(f"./{p}" if str(p).startswith("~") else str(p))) for p in paths]
    files = f"[{', '.join(names)}]" if names[1:] else names[0]
    return f"read_parquet({files}, hive_partitioning = false)"
