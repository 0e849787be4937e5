"""The command line's spelling of `Options`."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar, get_args

import click

from sascsv.core.columns import ColumnType
from sascsv.core.options import Declaration, Options, Partial, SpecialMissing

Command = TypeVar("Command", bound=Callable[..., Any])
_EXAMPLES = {"type": "ZIP=text", "label": "PAY=Payment", "format": "PAY=DOLLAR10.2"}
_EXAMPLES |= {"partial": "ONSET=first"}
_CHOICES = {"type": get_args(ColumnType), "partial": get_args(Partial)}


def _pair(pattern: str, example: str) -> Callable[..., tuple[int | None, ...] | None]:
    def parse(
        context: click.Context, option: click.Parameter, text: str | None
    ) -> tuple[int | None, ...] | None:
        if text is None:
            return None
        if not (match := re.fullmatch(pattern, text.strip())):
            raise click.BadParameter(f"write it like {example}.")
        first, second = match.groups()
        return int(first or 0), int(second) if second else None

    return parse


def split_names(
    context: click.Context, option: click.Parameter, text: str | None
) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, (text or "").split(","))))


_OPTIONS = [
    click.option(
        "--threads",
        type=click.IntRange(0, 1024),
        callback=lambda _, __, count: count or None,
        metavar="N",
        help="By default, or with 0, all that this process may use.",
    ),
    click.option("--member", metavar="NAME", help="One dataset of a file that holds several."),
    click.option(
        "--columns", metavar="A,B", callback=split_names, help="Only these columns; globs work."
    ),
    click.option(
        "--rows",
        metavar="START:STOP",
        callback=_pair(r"(\d*):(\d*)", "0:1000"),
        help="Only these rows, counted from 0.",
    ),
    click.option(
        "--part",
        metavar="I/N",
        callback=_pair(r"(\d+)/(\d+)", "2/8"),
        help="One of N page ranges. Only part 1 has the header.",
    ),
    click.option(
        "--raw",
        is_flag=True,
        help="Writes numbers as SAS stores them, without converting dates or adding leading zeros.",
    ),
    click.option(
        "--special-missing",
        type=click.Choice(get_args(SpecialMissing)),
        default="aside",
        help="For .A to .Z and ._ in CSV: empty cells with the letters in a side file (default), "
        "the letters in their cells, or plain missing values in every format.",
    ),
    click.option(
        "--encoding", metavar="NAME", help="The input's true encoding, such as utf-8 or cp1252."
    ),
    click.option(
        "--invalid-text",
        type=click.Choice(["error", "replace"]),
        default="error",
        help="Stop at invalid bytes (default), or write U+FFFD.",
    ),
    click.option(
        "--reader",
        type=click.Choice(["native", "pyreadstat"]),
        default="native",
        help="The SAS7BDAT reader.",
    ),
    click.option(
        "--catalog",
        metavar="FILE",
        help="Value labels: a .sas7bcat file, a control dataset, or a program with PROC FORMAT.",
    ),
    click.option(
        "--catalog-encoding",
        metavar="NAME",
        help="The encoding of the catalog or program, if not the dataset's.",
    ),
    click.option(
        "--value-labels", is_flag=True, help="Write value labels in place of their codes."
    ),
    click.option(
        "--type",
        "types",
        metavar="COLUMN=TYPE",
        multiple=True,
        help="Declare number, text, date, datetime or time.",
    ),
    click.option(
        "--label", "labels", metavar="COLUMN=TEXT", multiple=True, help="Declare a label."
    ),
    click.option(
        "--format",
        "formats",
        metavar="COLUMN=FORMAT",
        multiple=True,
        help="Declare a SAS format, such as DATE9.",
    ),
    click.option(
        "--partial",
        "partials",
        metavar="COLUMN=END",
        multiple=True,
        help="In a declared date, read 2013-07 or 2013 as the period's first or last day.",
    ),
    click.option(
        "--layout",
        metavar="FILE",
        help="The input is fixed-width text, and this SAS program loads it.",
    ),
    click.option(
        "--short-lines",
        type=click.Choice(["error", "pad"]),
        default="error",
        help="Fixed-width input: stop at a line that is too short (default), or add blanks to it.",
    ),
    click.option(
        "--invalid-numbers",
        type=click.Choice(["error", "missing"]),
        default="error",
        help="Fixed-width input: stop at an invalid number or date (default), or make it missing.",
    ),
    click.option("--delimiter", metavar="CHARACTER", help="CSV input: its separator."),
    click.option("--decimal", type=click.Choice([".", ","]), help="CSV input: its decimal mark."),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy"]),
        help="CSV input: whether day or month comes first.",
    ),
    click.option(
        "--year-cutoff",
        type=int,
        metavar="YEAR",
        help="Text input: the first of the 100 years that two digits stand for.",
    ),
    click.option("--no-header", is_flag=True, help="CSV input: its columns are column_1 onwards."),
    click.option(
        "--names",
        metavar="A,B",
        callback=split_names,
        help="CSV input with no header: its columns' names.",
    ),
    click.option(
        "--header-line",
        type=click.IntRange(1),
        metavar="N",
        help="CSV input: the line of its header.",
    ),
    click.option(
        "--data-line",
        type=click.IntRange(1),
        metavar="N",
        help="CSV input: the line of its first row, if units or notes follow the header.",
    ),
    click.option(
        "--footer-lines",
        type=click.IntRange(0),
        metavar="N",
        help="CSV input: how many of its last rows, such as totals, are not data.",
    ),
    click.option(
        "--xpt-version",
        type=click.Choice([5, 8]),
        help="XPT output: its version. By default 5 if the table fits that, and otherwise 8.",
    ),
    click.option(
        "--sas-program", is_flag=True, help="CSV output: also write a .sas program that loads it."
    ),
]


def conversion_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def reading_options(command: Command) -> Command:
    """Adds the conversion options to a command, except those that shape an output.

    The help shows only the most common ones.
    """
    command = conversion_options(command)
    options = vars(command)["__click_params__"]
    options[:] = [o for o in options if o.name not in ("part", "sas_program", "labels", "formats")]
    for option in options:
        option.hidden = option.name not in (
            "encoding",
            "columns",
            "catalog",
            "value_labels",
            "layout",
        )
    return command


def option_docs() -> dict[str, str]:
    """Returns the description of each option that a config may set."""
    options = vars(conversion_options(lambda: None))["__click_params__"]
    helps = {option.name: option.help.replace(" (default)", "") for option in options} | {
        "rows": "Only these rows: `[START, STOP]`, counted from 0.",
        "declare": "For columns, by name or pattern: any of `type`, `label` and `format`.",
    }
    return {
        own.name: helps[own.name] for own in fields(Options) if own.name not in ("part", "threads")
    }


def to_options(
    types: tuple[str, ...],
    partials: tuple[str, ...],
    labels: tuple[str, ...] = (),
    formats: tuple[str, ...] = (),
    **others: Any,
) -> Options:
    declared: dict[str, dict[str, Any]] = {}
    stated = {"type": types, "label": labels, "format": formats, "partial": partials}
    for key, entries in stated.items():
        for entry in entries:
            column, equals, value = entry.partition("=")
            if not equals or value not in _CHOICES.get(key, [value]):
                raise click.BadParameter(f"write it like {_EXAMPLES[key]}", param_hint=f"--{key}")
            declared.setdefault(column, {})[key] = value
    return Options(**others, declare={name: Declaration(**said) for name, said in declared.items()})
