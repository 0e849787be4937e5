"""The record beside each output: what it holds, where it came from and what was unusual."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import get_args

from sascsv.core.checksum import Checksum, Json
from sascsv.core.columns import Column, ColumnType, Weight
from sascsv.core.errors import PlacedError, SasCsvError
from sascsv.core.unusual import Unusual
from sascsv.core.value_labels import ValueLabels
from sascsv.records.recipe import Recipe
from sascsv.records.side_file import SideFile

RECORD_VERSION = 1
REVISION = 2  # the number of migrations in study/migrations.py; a new record needs none of them
_ALWAYS_STATED = ("name", "type", "label", "format", "length")
_OF_EVERY_CONVERSION = (
    "version",
    "format",
    "rows",
    "label",
    "source",
    "options",
    "unusual",
    "columns",
)


@dataclass(frozen=True)
class Record:
    checksum: Checksum
    version: str = ""
    format: str = ""
    rows: int = 0
    unpacked_bytes: int | None = None
    label: str = ""
    source: Json = field(default_factory=dict)  # what is known of it depends on its format
    options: Json = field(default_factory=dict)  # those that differ from the defaults
    unusual: Unusual = field(default_factory=Counter)
    parts: int | None = None
    side_file: SideFile | None = None
    revision: int | None = None  # see REVISION

    # In a study.
    made_from: Recipe | None = None
    stamp: str | None = None  # what version 0.1.0 wrote in its place
    source_columns: Sequence[Column] = ()  # all of them, where it holds only those that are used
    source_checksum: Checksum | None = None  # of the input's content, or of a shard's share
    watched: dict[str, list[int]] | None = None  # the state of each file that was verified

    # Of a query's result, or of one dataset's partition of it.
    notes: Json = field(default_factory=dict)  # counts that the user should know of
    warnings: Sequence[str] = ()
    people: int | None = None
    libraries: dict[str, str] = field(default_factory=dict)  # their versions when it was made
    script: Sequence[str] = ()
    # By dataset, the relative path of each file that holds its rows, if it has none itself.
    partitions: dict[str, str] = field(default_factory=dict)
    keeps_lines: bool | None = None  # whether a program printed only lines that it was given
    # Its other files, each with its checksum if it has no record of its own.
    files: dict[str, Checksum | None] = field(default_factory=dict)

    columns: Sequence[Column] = ()

    @property
    def is_from_a_study(self) -> bool:
        """Tells whether a study made the output, as opposed to a standalone command."""
        is_from_query = self.source.get("path", "").startswith("query ")
        return bool(self.made_from or self.stamp or (is_from_query and "bytes" not in self.source))

    def to_json(self) -> Json:
        stated = vars(self) | {
            "unusual": _unusual_to_json(self.unusual),
            "side_file": self.side_file and self.side_file.to_json(),
            "made_from": self.made_from and asdict(self.made_from),
            "files": {name: total and total.to_json() for name, total in self.files.items()},
            "source_checksum": self.source_checksum and self.source_checksum.to_json(),
            "source_columns": columns_to_json(self.source_columns),
            "columns": columns_to_json(self.columns),
        }
        stated["portions"] = stated.pop("partitions")  # its name in every stored record
        always = _OF_EVERY_CONVERSION if self.format else ()
        stated = {k: v for k, v in stated.items() if k in always or v not in (None, "", (), [], {})}
        return stated | self.checksum.to_json()

    @classmethod
    def from_json(cls, stated: Json) -> Record:
        files = stated.get("files", {}) if "made_from" in stated else {}
        known = {key: stated[key] for key in stated.keys() & cls.__dataclass_fields__}
        return replace(
            cls(**known),
            checksum=Checksum.from_json(stated),
            unusual=_unusual_from_json(stated.get("unusual", {})),
            side_file=(side := stated.get("side_file")) and SideFile.from_json(side),
            made_from=Recipe(**stated["made_from"]) if "made_from" in stated else None,
            partitions=stated.get("portions", {}),
            files={name: own and Checksum.from_json(own) for name, own in files.items()},
            source_checksum=(total := stated.get("source_checksum")) and Checksum.from_json(total),
            source_columns=columns_from_json(stated.get("source_columns", [])),
            columns=columns_from_json(stated.get("columns", [])),
        )


@dataclass(frozen=True)
class Written:
    """The facts about an output that its writer knows and its source does not."""

    checksum: Checksum | None = None
    columns: Sequence[Column] | None = None
    unusual: Unusual = field(default_factory=Counter)
    unpacked_bytes: int | None = None


def record_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.json")


def write_record(output: Path, record: Record) -> None:
    text = json.dumps(
        {"record_version": RECORD_VERSION} | record.to_json(), indent=1, ensure_ascii=False
    )
    # A file name that is not UTF-8 is written as JSON escapes.
    record_path(output).write_text(text + "\n", "utf-8", "backslashreplace")


def read_record(output: Path) -> Record | None:
    """Returns the output's record, or None if there is none. Other JSON files do not count."""
    try:
        record = json.loads(record_path(output).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError:
        raise SasCsvError(
            f"its record {record_path(output).name} is not valid JSON. Fix it or delete it."
        ) from None
    if not isinstance(record, dict) or "record_version" not in record:
        return None
    if record["record_version"] != RECORD_VERSION:
        raise SasCsvError("its record comes from a newer sascsv. Upgrade sascsv.")
    try:
        return Record.from_json(record)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise SasCsvError(
            f"its record {record_path(output).name} is damaged. Fix it or delete it."
        ) from None


def is_from_a_study(output: Path) -> bool:
    record = read_record(output)
    return record is not None and record.is_from_a_study


def columns_to_json(columns: Iterable[Column]) -> list[Json]:
    return [
        {
            key: value
            for key, value in vars(column).items()
            if key in _ALWAYS_STATED or (value and key != "value_labels")
        }
        | column.value_labels.to_json()
        for column in columns
    ]


def columns_from_json(entries: Iterable[Json]) -> list[Column]:
    known = {spec.name for spec in fields(Column)} - {"value_labels"}

    def column(entry: Json) -> Column:
        stated = {key: entry[key] for key in known & entry.keys()}
        if entry["type"] not in get_args(ColumnType):
            raise ValueError("unknown type")
        if len(stated) < len(entry):
            stated["value_labels"] = ValueLabels.from_json(entry, entry.get("type") == "text")
        stated |= {key: tuple(entry.get(key, ())) for key in ("groups", "levels")}
        stated["weights"] = tuple(
            Weight(group, points, tuple(replaces))
            for group, points, replaces in entry.get("weights", ())
        )
        return Column(**stated)

    return list(map(column, entries))


def _unusual_to_json(unusual: Unusual) -> Json:
    """Returns {kind: count} for the whole file, and {kind: {column: count}} for columns."""
    result: Json = {}
    for (kind, column), count in sorted((+unusual).items()):
        if column:
            result.setdefault(kind, {})[column] = count
        else:
            result[kind] = count
    return result


def _unusual_from_json(stated: Json) -> Unusual:
    return Counter(
        {
            (kind, column): count
            for kind, counts in stated.items()
            for column, count in (counts.items() if isinstance(counts, dict) else [("", counts)])
        }
    )


def required_record(output: Path) -> Record:
    """Returns the record of an output that an earlier step has made, or raises if it has none."""
    if (record := read_record(output)) is None:
        raise PlacedError(f"{output}: it has not been made yet. Run snakemake first.")
    return record
