"""The `sascsv` command. Each subcommand imports the library only when it runs."""

from __future__ import annotations

import os
import signal
import sys
from typing import Any

import click

from sascsv.cli import files, look, study
from sascsv.core.errors import NotChecked, SasCsvError
from sascsv.core.garbage import collect_garbage_rarely
from sascsv.version import VERSION


class _WithoutPandas:
    """An import hook that blocks pandas, which no command needs.

    PyArrow would import pandas for its first array, which doubles the start-up time.
    """

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def _start_quickly() -> None:
    """Reduces the time that Python takes to start and exit.

    A study starts this command once for each job, and most jobs are short.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here needs its idle threads
    collect_garbage_rarely(runs_only_our_code=True)


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        # Schedulers stop a job with SIGTERM. As an exception, it removes unfinished outputs.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, lambda number, _: sys.exit(128 + number))
        _start_quickly()
        sys.meta_path.insert(0, finder := _WithoutPandas())
        context.call_on_close(lambda: sys.meta_path.remove(finder))
        try:
            result = super().invoke(context)
            sys.stdout.flush()
            return result
        except NotChecked as error:
            click.echo(f"sascsv: {error}", err=True)
            sys.exit(3)
        except SasCsvError as error:
            sys.exit(f"sascsv: {error}")
        except MemoryError:
            sys.exit("sascsv: out of memory. Use fewer threads, or allow more memory.")
        except BrokenPipeError:
            # The reader has seen enough, as `head` has. Python would complain when it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(128 + signal.SIGPIPE)


@click.group(
    cls=_Commands,
    commands=[*files.COMMANDS, *look.COMMANDS, *study.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, prog_name="sascsv")
def main() -> None:
    """SAS7BDAT to CSV and Parquet and back, with no SAS.

    \b
    Examples:
      sascsv convert claims.sas7bdat -o claims.csv
      sascsv init study --input /data/claims && cd study && sascsv run
    """
