"""Writes the study's report and its manifest, from the outputs' records and the steps' logs."""

from pathlib import Path

from sascsv.commands.make import make
from sascsv.core.errors import exiting_on_error
from sascsv.core.garbage import collect_garbage_rarely
from sascsv.study.config.model import Origin

collect_garbage_rarely(runs_only_our_code=True)
with exiting_on_error():
    make(
        lambda: Origin(**snakemake.params.origin),
        Path(snakemake.output.page),
        snakemake.threads,
        log=Path(snakemake.log[0]),
    )
