"""Rows in and out, anything unusual, and the data dictionary."""

from __future__ import annotations

from typing import Any

from sascsv.formats.record import Record, read_record, unusual_from_json
from sascsv.formats.registry import extensions
from sascsv.formats.unusual import MEANINGS
from sascsv.study.plan import Plan


def dataset_sections(plan: Plan) -> dict[str, Any]:
    datasets: list[dict[str, Any]] = []
    unusual: list[tuple[str, str, int | None, str]] = []
    dictionary: dict[str, tuple[Record, list[str]]] = {}
    for name, dataset in plan.study.datasets.items():
        records = current_records(plan, name)
        made = [record for record in records.values() if record]
        rows_in = made[0]["source"]["rows"] if made else None
        rows_out = {key: record and record["rows"] for key, record in records.items()}
        datasets.append(
            {
                "name": name,
                "megabytes": dataset.size / 1e6,
                "rows_in": rows_in,
                "rows_out": rows_out,
            }
        )
        findings = {key: n for r in made for key, n in unusual_from_json(r["unusual"]).items()}
        unusual += [
            (name, column, count, MEANINGS.get(kind, kind.replace("_", " ")))
            for (kind, column), count in findings.items()
        ]
        if made and made[0]["source"].get("encoding_assumed"):
            unusual.append((name, "", None, "no encoding is declared, so cp1252 was assumed"))
        for column in made[0]["columns"] if made else ():
            dictionary.setdefault(repr(column), (column, []))[1].append(name)
    return {
        "datasets": datasets,
        "formats": list(dict.fromkeys(key for dataset in datasets for key in dataset["rows_out"])),
        "unusual": unusual,
        "dictionary": sorted(dictionary.values(), key=lambda entry: entry[0]["name"].casefold()),
    }


def current_records(plan: Plan, dataset: str) -> dict[str, Record | None]:
    """By format. None where the output is missing or outdated."""
    paths = {key: plan.study.output_of(dataset, key) for key in extensions("writers")}
    return {
        key: None if plan.steps[path].outdated() else read_record(path)
        for key, path in paths.items()
        if path in plan.steps
    }
