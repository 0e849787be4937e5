"""Rows in and out, anything unusual, and the data dictionary."""

from __future__ import annotations

from dataclasses import dataclass

from sascsv.core.columns import Column
from sascsv.core.ranges import Ranges
from sascsv.core.unusual import MEANINGS
from sascsv.formats.registry import WRITTEN
from sascsv.records.record import Record
from sascsv.study.freshness import Freshness


@dataclass(frozen=True)
class DatasetRows:
    name: str
    megabytes: float
    rows_in: int | None
    rows_out: dict[str, int | None]  # by format; None if it is not done


class Datasets:
    def __init__(self, freshness: Freshness) -> None:
        plan = freshness.plan
        by_name = {step.name: step for step in reversed(plan.steps)}
        self._least = Ranges(plan.threshold).least
        self.rows: list[DatasetRows] = []
        self.unusual: list[tuple[str, str, int | None, str]] = []  # dataset, column, count, meaning
        self.columns: list[tuple[str, Column]] = []
        for name, dataset in plan.study.datasets.items():
            steps = {key: by_name.get(f"{key}/{name}") for key in WRITTEN}
            records = {key: freshness.current_record(step) for key, step in steps.items() if step}
            made = [record for record in records.values() if record]
            rows_in = made[0].source["rows"] if made else None
            rows_out = {key: record.rows if record else None for key, record in records.items()}
            self.rows.append(DatasetRows(name, dataset.size / 1e6, rows_in, rows_out))
            if made:
                self._describe(name, made)

    @property
    def formats(self) -> list[str]:
        return list(dict.fromkeys(key for dataset in self.rows for key in dataset.rows_out))

    def _describe(self, name: str, made: list[Record]) -> None:
        findings = {key: count for record in made for key, count in record.unusual.items()}
        for (kind, column), count in findings.items():
            if count >= self._least or not column:
                meaning = MEANINGS.get(kind, kind.replace("_", " "))
                self.unusual.append((name, column, count, meaning))
        if made[0].source.get("encoding_assumed"):
            assumed = made[0].source["encoding"]
            self.unusual.append(
                (name, "", None, f"no encoding is declared, so {assumed} was assumed")
            )
        self.columns += [(name, column) for column in made[0].source_columns or made[0].columns]
