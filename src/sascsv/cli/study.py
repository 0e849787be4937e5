"""The commands that work on a study folder: init, check, status, clean and sql."""

from __future__ import annotations

import csv
import io
import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from sascsv.cli.display import print_table
from sascsv.errors import printable
from sascsv.formats.convert import save, stream_csv
from sascsv.formats.source import Piece, Source
from sascsv.formats.unusual import some_of

_ROWS_ON_A_TERMINAL = 40

_configfile = click.option(
    "--configfile",
    "files",
    type=click.Path(path_type=Path),
    multiple=True,
    help="Default: config/config.yaml.",
)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--input",
    "inputs",
    metavar="PATH",
    multiple=True,
    required=True,
    help="A folder, glob or file. May be repeated.",
)
def init(folder: Path, inputs: tuple[str, ...]) -> None:
    """Make a study folder, with its config drafted from the files' metadata.

    \b
    Example:
      sascsv init study --input /data/claims
    """
    from sascsv.study.draft import make_study

    count, findings = make_study(folder, inputs)
    click.echo(f"{folder}: a study of {count:,} datasets. Its settings are in config/config.yaml.")
    for finding in findings:
        click.echo(f"\n{finding}")
    click.echo(
        "\nNext, in that folder: sascsv check, then snakemake --cores 4 (or --profile slurm)."
    )


@click.command()
@_configfile
def check(files: tuple[Path, ...]) -> None:
    """Find config faults, unreadable inputs and too little disk, before anything is queued.

    \b
    Example:
      sascsv check && snakemake --profile slurm
    """
    from sascsv.study.preflight import check_study

    click.echo(check_study(list(files)))


@click.command()
@_configfile
@click.option("--all", "list_all", is_flag=True, help="List every step, however many there are.")
def status(files: tuple[Path, ...], list_all: bool) -> None:
    """Show what is done, running and failed, with each failure's cause and log.

    The exit status is 1 if a step has failed.

    \b
    Example:
      sascsv status
    """
    from sascsv.study.plan import Plan
    from sascsv.study.status import describe_failures, statuses

    plan = Plan(files)
    found = statuses(plan)
    for entry in found:
        if entry.state == "running" and entry.attempt:
            click.echo(
                f"running  {entry.step.name}  {entry.attempt.detail}\n  log: {entry.attempt.path}"
            )
        elif entry.state != "failed" and (list_all or len(found) <= _ROWS_ON_A_TERMINAL):
            click.echo(f"{entry.state:8} {entry.step.name}")
    if left := [str(path) for path in plan.leftovers() if ".work" not in path.parts]:
        click.echo(f"The config no longer makes {some_of(left, 20)}. See `sascsv clean`.")
    counts = Counter(entry.state for entry in found)
    if counts["failed"]:
        click.echo(describe_failures(found))
    click.echo(
        ", ".join(
            f"{counts[state]:,} {state}" for state in ("done", "running", "failed", "waiting")
        )
    )
    sys.exit(1 if counts["failed"] else 0)


@click.command()
@_configfile
@click.option("--yes", is_flag=True, help="Remove them.")
def clean(files: tuple[Path, ...], yes: bool) -> None:
    """List the outputs that the config no longer makes, and with --yes remove them.

    Only files that the study wrote, and that have not been changed since, are listed.

    \b
    Example:
      sascsv clean --yes
    """
    from sascsv.study.ownership import remove
    from sascsv.study.plan import Plan

    left = Plan(files).leftovers()
    for path in left:
        click.echo(printable(str(path)))
        if yes:
            remove(path)
    if not left:
        click.echo("Nothing is left over.")
    else:
        click.echo(f"Removed {len(left):,}." if yes else "To remove these: sascsv clean --yes")


@click.command()
@click.argument("query")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Write the answer to a file, in the format of its extension.",
)
@_configfile
def sql(query: str, output: Path | None, files: tuple[Path, ...]) -> None:
    """Run DuckDB SQL on the study's datasets, tables and results.

    The answer is a table on a terminal, and CSV when piped.

    \b
    Example:
      sascsv sql "SELECT source_dataset, count(*) FROM outpatient GROUP BY ALL"
    """
    from sascsv.study.adhoc import answer

    with answer(query, list(files), partial(click.echo, err=True)) as (source, guard):
        if output:
            save(source, output, guard=guard)
        elif sys.stdout.isatty():
            _preview(source)
        else:
            stream_csv(source, sys.stdout.fileno())


def _preview(source: Source) -> None:
    def lines(_: int, piece: Piece) -> str:
        out = bytearray()
        size = source.csv(piece, b",", out)
        return out[:size].decode()

    source.options = replace(source.options, rows=(0, _ROWS_ON_A_TERMINAL))
    rows = csv.reader(io.StringIO("".join(source.map(lines, 2**20)), newline=""))
    print_table([[column.name for column in source.columns], *rows])
    shown = (
        f"; the first {source.rows_read} are shown" if source.rows_read != source.total_rows else ""
    )
    click.echo(f"({source.total_rows:,} rows{shown})")


@click.command(hidden=True)
@click.argument("run")
@click.argument("name")
@click.option("--threads", type=int, required=True)
@click.option("--memory-mb", type=int, required=True)
def job(run: str, name: str, threads: int, memory_mb: int) -> None:
    """Run one job of the workflow. The Snakemake rules call this."""
    from sascsv.study.runner import run_job

    run_job(run, name, threads, memory_mb)


COMMANDS = [init, check, status, clean, sql, job]
