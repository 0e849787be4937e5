"""The options by which a command finds its study."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from sascsv.study.config.model import Origin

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

log_option = click.option("--log", type=click.Path(path_type=Path), hidden=True)  # for jobs


def study_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `origin`, a function that says where the config is."""

    @wraps(command)
    def with_origin(files: tuple[Path, ...], config: Any, override: Any, **others: Any) -> None:
        def origin() -> Origin:
            from sascsv.study.config.model import Origin

            return Origin(files, config or override or {}, uses_default=config is None)

        command(origin=origin, **others)

    for option in reversed(_OPTIONS):
        option(with_origin)
    return with_origin
