"""The options by which a command finds its study, and runs one of its steps."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sascsv.errors import SasCsvError, explaining

if TYPE_CHECKING:
    from sascsv.config.model import Origin

_OPTIONS = [
    click.option(
        "--configfile",
        "files",
        type=click.Path(path_type=Path),
        multiple=True,
        help="The study's config. Default: config/config.yaml.",
    ),
    # For jobs: the whole config of a module, or the keys of `snakemake --config`, as JSON.
    click.option("--config", type=json.loads, hidden=True),
    click.option("--override", type=json.loads, hidden=True),
]


def study_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `origin`, a function that says where the config is."""

    @wraps(command)
    def with_origin(files: tuple[Path, ...], config: Any, override: Any, **others: Any) -> None:
        def origin() -> Origin:
            from sascsv.config.model import Origin

            return Origin(files, config or override or {}, uses_default=config is None)

        command(origin=origin, **others)

    for option in reversed(_OPTIONS):
        option(with_origin)
    return with_origin


def make_output(
    origin: Origin,
    output: Path,
    threads: int | None,
    memory_mb: int | None,
    source: Path | None = None,
) -> None:
    """Runs the step that makes `output`, as its job does. What it reads must be made already."""
    from sascsv.config.model import LoadedConfig
    from sascsv.formats.location import file_of
    from sascsv.parallel import allowed_threads
    from sascsv.report.page import Report
    from sascsv.study.plan import Plan

    # Planning may already unpack a file, and Python then keeps its temporary folder.
    config = LoadedConfig(origin).config
    if config.scratch and {"SLURM_JOB_ID", "PBS_JOBID"} & os.environ.keys():
        os.environ["TMPDIR"] = scratch = os.path.expandvars(config.scratch)
        with explaining("write", scratch):
            os.makedirs(scratch, exist_ok=True)
    plan = Plan(origin)
    step = Report(plan) if output == plan.study.report else plan.step_for(output)
    if source:
        own = step.files["source"].path if "source" in step.files else Path()
        if source.resolve() != file_of(own).resolve():
            raise SasCsvError(f"{output}: the study does not make this from {source}.")
    plan.one_pass.run(step, threads or allowed_threads(), memory_mb or config.query_memory_mb)
