"""What people see on a terminal: progress bars and aligned tables."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sascsv.core.errors import printable, some_of
from sascsv.core.unusual import Unusual, describe_unusual

if TYPE_CHECKING:
    from sascsv.commands.diff import Difference
    from sascsv.formats.source.base import Source


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    if not sys.stderr.isatty():
        yield lambda fraction: None
        return
    with click.progressbar(length=1000, label=title, file=sys.stderr) as bar:
        # A second pass over the input starts again from 0, and the bar then waits for it.
        yield lambda fraction: bar.update(max(0, int(1000 * fraction) - bar.pos))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    shown = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for row in shown:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def print_unusual(path: Path, unusual: Unusual) -> None:
    for sentence in describe_unusual(unusual).values():
        click.echo(printable(f"{path}: {sentence}"), err=True)


def print_missing_codes_left_out(source: Source) -> None:
    """Says what a CSV table on standard output lacks, since that has no side file."""
    found = {column: n for (kind, column), n in source.unusual.items() if kind == "special_missing"}
    if found and source.options.missing_codes_in_csv == "aside":
        sentence = (
            f"The letters of {sum(found.values()):,} special missing values, in "
            f"{some_of(list(found))}, are left out, because standard output has no side file. "
            "Write to a file, or give --special-missing keep."
        )
        click.echo(printable(sentence), err=True)


def print_difference(found: Difference) -> None:
    columns = found.columns
    changed = [f"{name} ({rows:,})" for name, rows in columns.changed.items()]
    lines = [
        ("rows", f"{found.rows_old:,} old, {found.rows_new:,} new"),
        ("rows only in old", f"{found.only_old:,}"),
        ("rows only in new", f"{found.only_new:,}"),
        ("rows changed", "" if found.changed is None else f"{found.changed:,}"),
        ("changed in", ", ".join(changed)),
        ("columns only in old", ", ".join(columns.only_old)),
        ("columns only in new", ", ".join(columns.only_new)),
        ("columns of another type", ", ".join(columns.other_type)),
    ]
    print_table([line for line in lines if line[1]])
    if found.examples[1:]:
        click.echo()
        print_table(found.examples)
