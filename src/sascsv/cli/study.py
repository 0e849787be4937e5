"""The commands that work on a study folder."""

from __future__ import annotations

import csv
import io
import os
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sascsv.cli.conversion_options import option_docs, reading_options, to_options
from sascsv.cli.display import print_missing_codes_left_out, print_table
from sascsv.cli.study_options import log_option, study_options
from sascsv.core.errors import SasCsvError, printable, some_of
from sascsv.formats.convert import save, stream_csv
from sascsv.formats.source.base import Piece, Source

if TYPE_CHECKING:
    from sascsv.study.config.model import Origin

_ROWS_ON_A_TERMINAL = 40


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
    from sascsv.commands.init import make_study

    count, findings = make_study(folder, inputs, _schema_text())
    click.echo(f"{folder}: a study of {count:,} datasets. Its settings are in config/config.yaml.")
    for finding in findings:
        click.echo(f"\n{finding}")
    click.echo(
        "\nNext, in that folder: sascsv check, then sascsv run (or snakemake --profile slurm)."
    )


@click.command()
@study_options
@click.option("--renew-profiles", is_flag=True, help="Bring the study's profiles up to date.")
@click.option("--manifest", is_flag=True, help="Instead, read every file that the manifest names.")
def check(origin: Callable[[], Origin], renew_profiles: bool, manifest: bool) -> None:
    """Find config errors, unreadable inputs and too little disk, before anything is queued.

    \b
    Example:
      sascsv check && snakemake --profile slurm
    """
    from sascsv.commands.check import check_study
    from sascsv.workflow import profiles

    if manifest:
        from sascsv.publish.manifest import differences
        from sascsv.study.compile.plan import valid_plan

        if found := list(differences(valid_plan(origin()))):
            raise SasCsvError("\n".join(found))
        click.echo("The config, and every file that the manifest names, are as it says.")
        return
    if renew_profiles:
        for path in profiles.renew_profiles():
            click.echo(f"{path}: renewed. Its old text is in {path}.old.")
    if outdated := [str(path) for path in profiles.outdated_profiles()]:
        click.echo(
            f"These profiles miss a fix: {', '.join(outdated)}. To renew them, keeping your own "
            "lines: sascsv check --renew-profiles"
        )

    click.echo(check_study(origin(), click.echo))


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("options", metavar="[SNAKEMAKE OPTIONS]", nargs=-1, type=click.UNPROCESSED)
def run(options: tuple[str, ...]) -> None:
    """Run the study with the Snakemake that is installed beside sascsv, and print little.

    It shows a progress bar on a terminal, and otherwise a line for each output.

    \b
    Examples:
      sascsv run
      sascsv run --profile slurm
      sascsv run results/queries/cohort.csv --cores 4
    """
    snakemake = [sys.executable, "-P", "-m", "snakemake"]
    os.execv(sys.executable, [*snakemake, "--logger=sascsv", *options])


@click.command()
@study_options
@click.option("--all", "list_all", is_flag=True, help="List every step, however many there are.")
def status(origin: Callable[[], Origin], list_all: bool) -> None:
    """Show what is done, running, pending and failed, with each failure's cause and log.

    The exit status is 1 if a step has failed.

    \b
    Example:
      sascsv status
    """
    from sascsv.publish.status import describe_failures, statuses
    from sascsv.study.checks import visible_leftovers
    from sascsv.study.compile.plan import valid_plan
    from sascsv.study.freshness import Freshness

    plan = valid_plan(origin())
    found = statuses(Freshness(plan))
    for entry in found:
        if entry.state == "running" and entry.attempt:
            click.echo(
                f"running  {entry.step.name}  {entry.attempt.detail}\n  log: {entry.attempt.path}"
            )
        elif entry.state == "pending":
            click.echo(f"pending  {entry.step.name}  {entry.reason}")
        elif entry.state != "failed" and (list_all or len(found) <= _ROWS_ON_A_TERMINAL):
            click.echo(f"{entry.state:8} {entry.step.name}")
    if left := visible_leftovers(plan):
        click.echo(f"The config no longer makes {some_of(left, 20)}. See `sascsv clean`.")
    counts = Counter(entry.state for entry in found)
    counts["waiting"] += counts["pending"]
    if counts["failed"]:
        click.echo(describe_failures(found))
    click.echo(
        ", ".join(
            f"{counts[state]:,} {state}" for state in ("done", "running", "failed", "waiting")
        )
    )
    sys.exit(1 if counts["failed"] else 0)


@click.command()
@study_options
@click.option("--yes", is_flag=True, help="Remove them.")
def clean(origin: Callable[[], Origin], yes: bool) -> None:
    """List the outputs that the config no longer makes, and with --yes remove them.

    Only files that the study wrote are listed. One that was changed since is kept.

    \b
    Example:
      sascsv clean --yes
    """
    from sascsv.study.checks import leftovers_of
    from sascsv.study.compile.plan import valid_plan
    from sascsv.study.steps.ownership import remove

    found = leftovers_of(valid_plan(origin()))
    for left in found:
        remark = " (changed since, so yours to delete)" if left.is_changed else ""
        click.echo(printable(str(left.path)) + remark)
        if yes and not left.is_changed:
            remove(left.path)
    if not found:
        click.echo("Nothing is left over.")
    elif count := sum(not left.is_changed for left in found):
        click.echo(f"Removed {count:,}." if yes else "To remove these: sascsv clean --yes")


@click.command()
@click.argument("query")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Write the answer to a file, in the format of its extension.",
)
@study_options
@reading_options
def sql(query: str, output: Path | None, origin: Callable[[], Origin], **settings: Any) -> None:
    """Run DuckDB SQL on files, and in a study on its datasets, tables and results.

    The answer is a table on a terminal, and CSV when piped. Files take the options of `convert`.

    \b
    Examples:
      sascsv sql "SELECT REGION, count(*) FROM 'claims.sas7bdat' GROUP BY ALL"
      sascsv sql "SELECT source_dataset, count(*) FROM outpatient GROUP BY ALL"
    """
    from sascsv.commands.sql import answer

    study = origin() if origin().paths[0].exists() or origin().files else None
    say = partial(click.echo, err=True)
    with answer(query, study, to_options(**settings), say) as found, found.opened() as source:
        if output:
            save(source, output, guard=found.guard)
        elif sys.stdout.isatty():
            _preview(source)
        else:
            stream_csv(source, sys.stdout.fileno())
            print_missing_codes_left_out(source)


@click.command()
@click.argument("query")
@click.argument("person", metavar="ID")
@click.option("--variant", metavar="NAME", help="Follow the person through this variant.")
@study_options
def why(query: str, person: str, variant: str | None, origin: Callable[[], Origin]) -> None:
    """Show how many rows a person has in each query up to QUERY, and what excluded them.

    It prints that person's values, and writes no file and no log.

    \b
    Example:
      sascsv why cohort 1000017
    """
    from sascsv.commands.why import why

    for line in why(origin(), query, person, variant):
        click.echo(line)


@click.command()
def schema() -> None:
    """Print the JSON Schema of the config, from which editors complete and check its keys.

    `sascsv init` saves it in a new study. After an upgrade, save it again.

    \b
    Example:
      sascsv schema > config/schema.json
    """
    click.echo(_schema_text(), nl=False)


def _schema_text() -> str:
    from sascsv.study.config.schema import schema_text

    return schema_text(option_docs())


def _preview(source: Source) -> None:
    def lines(_: int, piece: Piece) -> str:
        out = bytearray()
        size = source.csv(piece, b",", out)
        return out[:size].decode()

    source.options = replace(source.options, rows=(0, _ROWS_ON_A_TERMINAL), special_missing="keep")
    rows = csv.reader(io.StringIO("".join(source.map(lines, 2**20)), newline=""))
    print_table([[column.name for column in source.columns], *rows])
    shown = (
        f"; the first {source.rows_read} are shown" if source.rows_read != source.total_rows else ""
    )
    click.echo(f"({source.total_rows:,} rows{shown})")


@click.command()
@click.argument("output", type=click.Path(path_type=Path))
@study_options
@click.option("--threads", type=click.IntRange(0), metavar="N", help="Default: all.")
@click.option("--memory-mb", type=int, metavar="N", help="Default: query_memory_mb.")
@log_option
def make(
    output: Path,
    origin: Callable[[], Origin],
    threads: int | None,
    memory_mb: int | None,
    log: Path | None,
) -> None:
    """Run the one step of the study that makes OUTPUT. The rules call this.

    What the step reads must be made already, so `snakemake OUTPUT` is the usual way.

    \b
    Example:
      sascsv make results/queries/cohort.csv
    """
    from sascsv.commands.make import make

    make(origin, output, threads, memory_mb, log)


COMMANDS = [init, check, run, status, clean, sql, why, schema, make]
