"""A new study folder, with its config drafted from the files' names and metadata."""

from __future__ import annotations

import glob
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from sascsv.api import workflow_root
from sascsv.core.columns import matches_any, unique_names
from sascsv.core.errors import SasCsvError, some_of, wrap_os_errors
from sascsv.core.options import Options
from sascsv.engine.tables.stack import Stack
from sascsv.engine.tables.table import Member, MemberFiles, Table
from sascsv.formats.fixed_width.pairing import Pairing, pair
from sascsv.formats.inputs import (
    Dataset,
    NoDatasets,
    find_datasets,
    holds_data,
    text_dataset_name,
    walk,
)
from sascsv.formats.left_out import NO_LAYOUT, taking_all
from sascsv.formats.location import file_of, is_folder
from sascsv.formats.opening import open_source
from sascsv.formats.registry import FORMATS
from sascsv.formats.sas7bdat.display import zero_pad
from sascsv.study.config.model import DEFAULT_FILE
from sascsv.workflow.profiles import copy_profiles

_R_READER = "read_sascsv.R"
_CONFIG = """\
# yaml-language-server: $schema=schema.json
# Run `sascsv check`, then `sascsv run` or `snakemake --profile slurm`.

input: {inputs}
# only: names.txt          # just these datasets, one name a line
output: results
formats: [{format}]             # csv, tsv, csv.gz, csv.zst, parquet, sas7bdat, xpt, dta, sav

{options}

{tables}
# queries:
#   counts: {{kind: summary, from: {example}}}
{findings}"""


def make_study(folder: Path, inputs: Sequence[str], schema: str) -> tuple[int, list[str]]:
    """Returns the number of datasets, and what the user should look into."""
    for name in (DEFAULT_FILE, "Snakefile", "profiles", "slurm"):
        if os.path.lexists(folder / name):
            raise SasCsvError(f"{folder / name} exists already. Choose a new folder.")
    paths = [os.path.abspath(os.path.expanduser(entry)) for entry in inputs]
    texts = [pair(Path(entry), _matches(entry)) for entry in paths]
    layouts, text_inputs = _text_datasets(paths, texts)
    alone = [entry for entry, own in zip(paths, texts, strict=True) if _is_only_text(entry, own)]
    paths, others = taking_all(
        [p for p in paths if p not in alone], [folder / "results"], _can_read
    )
    paths = list(dict.fromkeys([*paths, *text_inputs]))
    paired = {file_of(path) for own in texts for path in own.layouts}
    others.refused = {
        p: why for p, why in others.refused.items() if p not in paired and why != NO_LAYOUT
    }
    about_texts = [finding for own in texts for finding in own.findings]
    try:
        datasets = find_datasets(paths, has_layout=layouts.__contains__)
    except NoDatasets as error:
        raise NoDatasets("\n".join([str(error), *about_texts])) from None
    tables = _draft_tables(list(datasets))
    catalogs = others.catalogs or [path for own in texts for path in own.catalogs]
    options, about_catalogs = _draft_catalog(catalogs)
    findings = [*others.sentences(paths), *about_texts, *about_catalogs]
    findings += _findings(datasets, tables, layouts)
    if layouts:
        options += "\ndatasets:"
        options += "".join(f"\n  {_yaml(k)}: {{layout: {_yaml(v)}}}" for k, v in layouts.items())
    else:
        options += '\n# datasets: {"name_2014": {encoding: cp1252}}     # for some'

    lines = [
        f"  {_yaml(name)}:\n    datasets: {_yaml(pattern)}\n"
        for name, (pattern, _) in tables.items()
    ]
    comments = "".join(f"# {line}\n" for finding in findings for line in finding.splitlines())
    config = _CONFIG.format(
        inputs=_yaml(paths if paths[1:] else paths[0]),
        format="sas7bdat"
        if all(FORMATS[d.format].is_delimited for d in datasets.values())
        else "csv",
        options=options,
        tables="tables:\n" + "".join(lines) if tables else '# tables: {claims: "claims_*"}\n',
        example=_yaml(next(iter(tables or datasets))),
        findings=comments and f"\n# Found in the files' metadata:\n{comments}",
    )
    with wrap_os_errors("write", folder):
        (folder / DEFAULT_FILE).parent.mkdir(parents=True, exist_ok=True)
        copy_profiles(folder)
        shutil.copyfile(workflow_root() / "workflow" / "Snakefile", folder / "Snakefile")
        reader = (workflow_root() / "workflow/scripts" / _R_READER).read_text()
        for path, text in ((folder / _R_READER, reader), (folder / "config/schema.json", schema)):
            if not os.path.lexists(path):
                path.write_text(text, "utf-8")
        (folder / DEFAULT_FILE).write_text(config, "utf-8")
    return len(datasets), findings


def _matches(entry: str) -> list[Path]:
    return (
        [Path(entry)]
        if os.path.exists(entry)
        else list(map(Path, glob.glob(entry, recursive=True)))
    )


def _is_only_text(entry: str, found: Pairing) -> bool:
    """Tells whether an input's only data is text that has a program."""
    paired = {file_of(path) for path in found.layouts}
    files = (f for m in _matches(entry) for f in (walk(m, set()) if is_folder(m) else [m]))
    return bool(paired) and not any(file not in paired and holds_data(file) for file in files)


def _text_datasets(entries: list[str], found: list[Pairing]) -> tuple[dict[str, str], list[str]]:
    """Returns the program of each text dataset, by its name, and the inputs that take those."""
    layouts, inputs = {}, []
    for entry, own in zip(entries, found, strict=True):
        for path, program in own.layouts.items():
            is_in_folder = is_folder(Path(entry)) and path.exists()
            base = Path(entry) if is_in_folder else file_of(path).parent
            layouts[text_dataset_name(path, base)] = str(program)
            inputs.append(entry if is_in_folder else str(path))
    return layouts, inputs


def _can_read(dataset: Dataset) -> bool:
    """Tells whether a dataset can be opened, or is a SAS file.

    A delivery's CSV files are often notes, not tables. Every SAS file is accepted, so that
    its errors can be fixed.
    """
    try:
        if dataset.format not in ("sas7bdat", "xpt"):
            with open_source(dataset.path, Options(), start_only=True):
                pass
    except SasCsvError:
        return False
    return True


def _draft_catalog(catalogs: list[Path]) -> tuple[str, list[str]]:
    """Returns the config's `options` line for the catalogs, and messages for the user."""
    usual = [path for path in catalogs if path.stem.casefold() == "formats"] or catalogs
    if len(usual) == 1:
        said = f"{usual[0].name} gives the value labels. To write them, add value_labels: true."
        return f"options: {{catalog: {_yaml(str(usual[0]))}}}", [said]
    example = "# options: {encoding: utf-8}                      # for all datasets"
    if not catalogs:
        return example, []
    names = some_of(list(map(str, catalogs)))
    return example, [
        f"There are several catalogs: {names}. Name one as `catalog`, in `options` or `datasets`."
    ]


def _yaml(value: str | list[str]) -> str:
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z_]\w*", value)
    return str(value) if plain else json.dumps(value, ensure_ascii=False)


def _draft_tables(names: list[str]) -> dict[str, tuple[str | list[str], list[str]]]:
    """Datasets whose names differ only in their digits. For each table: its pattern and members."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(re.sub(r"\d+", "*", name.casefold()), []).append(name)
    groups = {pattern: members for pattern, members in groups.items() if members[1:]}
    stems = [re.sub(r"[\W_]+", "_", pattern).strip("_") or "stacked" for pattern in groups]
    tables: dict[str, tuple[str | list[str], list[str]]] = {}
    for title, (pattern, members) in zip(
        unique_names(names + stems)[len(names) :], groups.items(), strict=True
    ):
        patterns = (pattern, pattern.replace("*", "[0-9]*"))
        exact = (p for p in patterns if [n for n in names if matches_any(n, [p])] == members)
        tables[title] = next(exact, None) or members, members
    return tables


def _findings(
    datasets: dict[str, Dataset],
    tables: dict[str, tuple[str | list[str], list[str]]],
    layouts: dict[str, str],
) -> list[str]:
    findings, stand_ins = [], {}
    padded: dict[str, int] = {}
    for name, dataset in datasets.items():
        try:
            with open_source(dataset.path, Options(layout=layouts.get(name)), True) as source:
                if source.types_are_certain:
                    stand_ins[name] = MemberFiles.expected(source.columns)
                padded |= {c.name: zero_pad(c) for c in source.columns}
        except SasCsvError as error:
            findings.append(str(error))
    for title, (_, names) in tables.items():
        members = [Member(name=name, path="") for name in names if name in stand_ins]
        try:
            Stack([Table(name=title, members=members)], lambda member: stand_ins[member.name])
        except SasCsvError as error:
            findings.append(str(error))
    return findings + [
        f"column {name} is a number with leading zeros. To query it as a code, give its table\n"
        f"  columns: {{{_yaml(name)}: {{type: text, pad: {pad}}}}}"
        for name, pad in padded.items()
        if pad
    ]
