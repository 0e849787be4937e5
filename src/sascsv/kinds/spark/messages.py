"""What passes, as JSON, between a query's job and the processes that it starts."""

from __future__ import annotations

from pydantic import Field

from sascsv.core.settings import Settings


class Files(Settings):
    """Parquet files that supply some of a view's rows. Columns that they lack are missing."""

    paths: list[str]
    stored: dict[str, str]  # for a column of the view: its name in the files
    constants: dict[str, str] = Field(default_factory=dict)


class View(Settings):
    name: str
    layout: str  # a file with its columns, and no rows
    files: list[Files]
    digits: dict[str, int]  # of the numbers that are written with leading zeros


class Work(Settings):
    """The request that is sent to the driver."""

    views: list[View]
    sql: str | None
    script: str | None
    known_files: list[str]  # that it may read beside the views
    executors: int
    target: str  # the folder for the result's parts


class ResultColumn(Settings):
    name: str
    origin: tuple[str, str] | None  # the view and column that it passes on


class Outcome(Settings):
    """The driver's reply. It holds no data values."""

    has_started: bool = True
    failure: str | None = None
    is_permanent: bool = False
    columns: list[ResultColumn] = Field(default_factory=list)
    tasks: list[tuple[str, int]] = Field(default_factory=list)  # by each executor's host


class Membership(Settings):
    """The settings that each node's worker needs to join the cluster."""

    home: str
    master: str
    secret: str
    cores: int
    memory_mb: int
