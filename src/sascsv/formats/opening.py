"""Opens any input as a source, with its value labels."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

from sascsv.core.errors import SasCsvError, error_context, wrap_os_errors
from sascsv.core.options import Options
from sascsv.formats.location import Location, locate
from sascsv.formats.registry import names_text, reader_for, split_input
from sascsv.formats.source.base import Source


def open_source(path: Path, options: Options, start_only: bool = False) -> Source:
    """Opens an input as a Source.

    With `start_only`, little of the file is read, and only the columns can be relied on.
    """
    with error_context(path), wrap_os_errors("read", path), ExitStack() as resources:
        source = resources.enter_context(_open(_located(path, options), options, start_only))
        add_value_labels(source)
        resources.pop_all()
    return source


def add_value_labels(source: Source) -> Source:
    """Adds those of the source's own program, and of the catalog that its options name."""
    if source.options.catalog or source.own_formats:
        from sascsv.formats.catalogs.attach import attach_labels

        attach_labels(source, _open)
    elif source.options.value_labels and not any(c.value_labels for c in source.stored_columns):
        raise SasCsvError("there are no value labels to write. Name their file with --catalog.")
    return source


def _located(path: Path, options: Options) -> Location:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise SasCsvError("this is a pipe or a device. Save it as a file first.")
    if options.layout:
        is_archive = split_input(path.name).compression == "zip"
        return locate(path, options.member if is_archive else None, any_entry=True)
    if path.suffix.lower() in (".dta", ".sav"):
        raise SasCsvError("Stata and SPSS files can be written, but not read.")
    if path.suffix.lower() in (".xlsx", ".xls"):
        raise SasCsvError("Excel files can be written, but not read. Save the sheet as CSV.")
    return locate(path, options.member)


def _open(place: Location, options: Options, start_only: bool) -> Source:
    if options.layout:
        return reader_for("text")(place, options, start_only)
    extension = place.reader_format(has_delimiter=bool(options.delimiter))
    if extension == "sas7bdat" and names_text(place.entry_path.name) and not place.true_format():
        place.file.stat()
        raise SasCsvError(
            "this is not a SAS file. If it is fixed-width text, name the SAS program that loads it "
            "with --layout (in a config: layout). If it is delimited, give --delimiter."
        )
    if place.member and extension != "xpt":
        raise SasCsvError(f"it holds one dataset, and has no member {place.member!r}.")
    return reader_for(extension)(place, options, start_only)
