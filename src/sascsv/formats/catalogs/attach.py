"""Gives a source's columns the labels of their formats."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError, error_context, wrap_os_errors
from sascsv.core.options import Declaration, Options
from sascsv.core.value_labels import NO_LABELS, ValueLabels
from sascsv.formats.catalogs.control import ControlDataset, is_control
from sascsv.formats.catalogs.definition import Catalog, Definition, Resolver, Unusable
from sascsv.formats.catalogs.sas7bcat import MAX_BYTES, SasCatalog, is_catalog
from sascsv.formats.location import Location, locate
from sascsv.formats.sas7bdat.display import DisplayFormat
from sascsv.formats.sas7bdat.text import Codec
from sascsv.formats.source.base import Source
from sascsv.formats.xpt.members import members_of

OpenDataset = Callable[[Location, Options, bool], Source]


def attach_labels(source: Source, open_dataset: OpenDataset) -> None:
    """The catalog's formats come first, and then those of the source's own program."""
    catalogs = [source.own_formats] if source.own_formats else []

    @cache
    def catalog(name: str) -> Definition | None:
        return next(filter(None, (each(name) for each in catalogs)), None)

    @cache
    def labels_of(name: str) -> tuple[ValueLabels, str]:
        """Returns a format's labels, and any reason why all or part cannot be applied."""
        resolver = Resolver(catalog)
        try:
            labels = resolver.labels(name)
        except Unusable as kind:
            return NO_LABELS, f"{name}: {kind}"
        return labels, f"{resolver.lacking[0]}, inside {name}" if resolver.lacking else ""

    def labelled(column: Column) -> Column:
        name = DisplayFormat.parse(column.format).name
        labels, obstacle = (
            labels_of(name) if name.startswith("$") == (column.type == "text") else (NO_LABELS, "")
        )
        if obstacle:
            source.unusual_file["format_not_applied", f"{column.name} ({obstacle})"] = 1
        return replace(column, value_labels=labels) if labels or obstacle else column

    path = source.options.files.get("catalog")
    with error_context(path or source.path), wrap_os_errors("read", path or source.path):
        if path:
            catalogs.insert(0, _open(path, source, open_dataset))
        source.set_columns(list(map(labelled, source.stored_columns)))


def _open(path: Path, source: Source, open_dataset: OpenDataset) -> Catalog:
    options = source.options
    if path.suffix.lower() == ".sas":
        return _formats_of_program(path, options.catalog_encoding or options.encoding)
    with (place := locate(path)).open_stream() as stream:
        if is_catalog(data := stream.read(256)):
            while len(data) <= MAX_BYTES and (more := stream.read(len(data) + 2**20)):
                data += more
            if len(data) > MAX_BYTES:
                raise SasCsvError(f"it is larger than the limit, {MAX_BYTES:,} bytes.")
            # A catalog declares no encoding, and comes from where its datasets do.
            encoding = options.catalog_encoding or source.encoding
            return SasCatalog(
                data, Codec.for_file(0, encoding, options.invalid_text == "replace")
            ).definition
    if re.search(rb"(?i)\bproc\s+format\b|^\s*(/\*|libname\b)", data):
        return _formats_of_program(path, options.catalog_encoding or options.encoding)
    as_text = Options(
        encoding=options.catalog_encoding or options.encoding,
        invalid_text=options.invalid_text,
        raw=True,
        declare={"*": Declaration("text")},
    )
    with open_dataset(_control_member(place), as_text, False) as control:
        if not is_control([column.name for column in control.columns]):
            raise SasCsvError(
                "this is not a SAS format catalog, nor a dataset with FMTNAME, START and LABEL."
            )
        return ControlDataset(control).definition


def _formats_of_program(path: Path, encoding: str | None) -> Catalog:
    from sascsv.formats.programs.program import read_program

    if not (program := read_program(path, encoding, reads_data=False)).has_formats:
        hint = " Its PROC FORMAT is inside a comment." * program.has_inactive_code
        raise SasCsvError(f"this program has no PROC FORMAT with a VALUE statement.{hint}")
    return program.definition


def _control_member(place: Location) -> Location:
    """Returns the location of the control dataset, which may be a member of an XPT file.

    Formats are often delivered as one member of the data's own transport file.
    """
    if not place.member and place.true_format() == "xpt":
        with place.open_bytes() as data:
            for member in members_of(data):
                if is_control([variable.name.decode("latin_1") for variable in member.variables]):
                    return replace(place, member=member.name)
    return place
