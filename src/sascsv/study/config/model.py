"""The study's config: the one model of what config.yaml may hold."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from sascsv.core.columns import matches_any
from sascsv.core.errors import SasCsvError, choices, error_context, nearest
from sascsv.core.options import Options
from sascsv.core.params import NAME, Params
from sascsv.core.settings import Names, Settings, as_typed
from sascsv.core.validation import validated
from sascsv.formats.journal import JOURNAL_FORMATS
from sascsv.formats.registry import WRITTEN
from sascsv.study.config.lines import with_lines
from sascsv.study.config.yaml_text import read_yaml

DEFAULT_FILE = Path("config/config.yaml")


def known_formats(formats: Sequence[str], *, more: Sequence[str] = ()) -> list[str]:
    names, known = [name.lower().lstrip(".") for name in formats], [*WRITTEN, *more]
    for name in names:
        if name in JOURNAL_FORMATS and name not in known:
            raise ValueError(f"{name} is a format only of a describe, rates or summary query")
        if name not in known:
            raise ValueError(f"there is no format {name!r}.{choices(name, known)}")
    return list(dict.fromkeys(names))


class Config(Settings):
    input: Names = Field(min_length=1)
    """A folder, a glob or a file, or a list of these."""
    only: str | None = None
    """A file that names the datasets to use, one on each line."""
    output: str = "results"
    """The folder for the outputs."""
    formats: Names = Field(default_factory=lambda: ["csv"])
    """The formats that every dataset is converted to."""
    options: Options = Options()
    """Conversion options for all datasets."""
    datasets: dict[str, Options] = Field(default_factory=dict)
    """Conversion options for the datasets that match a name or pattern."""
    shard_mb: float | None = Field(default=None, gt=0)
    """A larger input is split into shards, each of which is converted in its own job."""
    max_threads: int = Field(default=4, ge=1)
    """The most threads that one job asks for."""
    max_io_jobs: int | None = Field(default=None, ge=1)
    """The most conversion jobs that run at once."""
    max_minutes: int | None = Field(default=None, ge=1)
    """The most time that any attempt asks the scheduler for."""
    in_place_mb: float = Field(default=32, ge=0)
    """On a cluster, a step on less input than this runs on the login node."""
    scratch: str | None = None
    """A folder for a cluster job's temporary files, in place of TMPDIR. It may hold $VARIABLES."""
    query_memory_mb: int = Field(default=4000, ge=600)
    """The memory for a query's first attempt. Unless you set it, small queries ask for less."""
    person: str | None = None
    """The column that identifies a person, for counts of people and for disclosure control."""
    disclosure: Literal["bands", "exact"] = "bands"
    """Whether `suppress_below` rounds every figure, or protects each exact table on its own."""
    # These three are checked by their own models, which a study without queries never imports.
    tables: dict[str, Any] = Field(default_factory=dict)
    """Datasets, stacked by column name."""
    codes: dict[str, Any] = Field(default_factory=dict)
    """Code lists."""
    queries: dict[str, Any] = Field(default_factory=dict)
    """Queries."""
    params: Params = Field(default_factory=dict)
    """Values by name. `${name}` stands for one, in a query or its SQL file."""
    variants: dict[str, Params] = Field(default_factory=dict)
    """Sensitivity analyses by name, each with other values for some `params`."""
    user: Any = None
    """Anything, for your own rules, which read it as `config["user"]`."""

    _known_formats = field_validator("formats")(lambda formats: known_formats(formats))

    _as_typed = field_validator("params", "variants", mode="before")(as_typed)

    @model_validator(mode="after")
    def _variants_change_params(self) -> Config:
        for name in (name for name in self.params if not NAME.fullmatch(name)):
            raise ValueError(f"params.{name}: a name may have only letters, digits and _")
        for name, changes in self.variants.items():
            if not re.fullmatch(r"\w[\w.-]{0,99}", name):
                raise ValueError(f"variants.{name}: that cannot be a folder's name")
            for key in changes.keys() - self.params.keys():
                raise ValueError(
                    f"variants.{name}: params has no {key!r}.{nearest(key, self.params)}"
                )
        return self

    @field_validator("options", "datasets")
    @classmethod
    def _no_job_settings(cls, value: Options | dict[str, Options]) -> Any:
        for options in value.values() if isinstance(value, dict) else [value]:
            if options.part or options.threads:
                raise ValueError("the workflow sets part and threads. See shard_mb and max_threads")
        return value


@dataclass(frozen=True)
class Origin:
    """The origin of a study's config: the given files or the default file, and overrides."""

    files: tuple[Path, ...] = ()
    overrides: Mapping[str, Any] = field(default_factory=dict)
    uses_default: bool = True

    @property
    def paths(self) -> list[Path]:
        is_default = self.uses_default and (DEFAULT_FILE.exists() or not self.overrides)
        return list(self.files) or [DEFAULT_FILE] * is_default

    def as_arguments(self) -> list[str]:
        """Returns the command-line arguments that give a job this config."""
        words = [word for file in self.files for word in ("--configfile", str(file))]
        if overrides := {key: value for key, value in self.overrides.items() if key != "user"}:
            option = "--override" if self.uses_default else "--config"
            words += [option, json.dumps(overrides, default=str)]
        return words


class LoadedConfig:
    """A config, and which options it states for which datasets."""

    def __init__(self, origin: Origin) -> None:
        files = origin.paths
        if files == [DEFAULT_FILE] and not DEFAULT_FILE.exists():
            raise SasCsvError(
                f"there is no {DEFAULT_FILE} here. Go to a study folder, or make one with "
                "`sascsv init`."
            )
        settings: dict[str, Any] = {}
        for file in files:
            settings |= read_yaml(file)
        self._settings = settings | dict(origin.overrides)
        with error_context(files[-1] if files else "config"), with_lines(files):
            self.config = validated(Config, self._settings)

    def options_for(self, dataset: str) -> Options:
        options = self.config.options
        for pattern, own in self.config.datasets.items():
            if matches_any(dataset, [pattern]):
                stated = {key: getattr(own, key) for key in self._settings["datasets"][pattern]}
                stated["declare"] = options.declare | {
                    key: options.declare.get(key, later).with_later(later)
                    for key, later in own.declare.items()
                }
                options = replace(options, **stated)
        return options
