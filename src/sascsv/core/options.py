"""What decides a conversion's values. The command, the config and Python share these names."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeVar

from sascsv.core.columns import ColumnType
from sascsv.core.errors import SasCsvError

SpecialMissing = Literal["aside", "keep", "blank"]
Partial = Literal["first", "last"]


@dataclass(frozen=True)
class Declaration:
    """The properties of a column that the user declares and its file does not state."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    type: ColumnType | None = None
    label: str | None = None
    format: str | None = None
    partial: Partial | None = None

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value or key != "partial"}

    def with_later(self, later: Self) -> Self:
        """Returns a copy in which the fields that `later` sets override this one's."""
        return replace(self, **{k: v for k, v in vars(later).items() if v is not None})


Declared = TypeVar("Declared", bound=Declaration)


def by_position(
    declared: Mapping[str, Declared], find: Callable[[str], list[int]]
) -> dict[int, Declared]:
    """Returns the declarations by column position. Later patterns add to earlier ones."""
    merged: dict[int, Declared] = {}
    for pattern, later in declared.items():
        for position in find(pattern):
            merged[position] = merged[position].with_later(later) if position in merged else later
    return merged


@dataclass(frozen=True)
class Options:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    member: str | None = None
    columns: tuple[str, ...] = ()
    rows: tuple[int, int | None] | None = None
    part: tuple[int, int] | None = None
    raw: bool = False
    special_missing: SpecialMissing = "aside"
    encoding: str | None = None
    invalid_text: Literal["error", "replace"] = "error"
    reader: Literal["native", "pyreadstat"] = "native"
    catalog: str | None = None
    catalog_encoding: str | None = None
    value_labels: bool = False
    layout: str | None = None
    short_lines: Literal["error", "pad"] = "error"
    invalid_numbers: Literal["error", "missing"] = "error"
    declare: dict[str, Declaration] = field(default_factory=dict)
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    year_cutoff: int | None = None
    header_line: int | None = None
    no_header: bool = False
    names: tuple[str, ...] = ()
    data_line: int | None = None
    footer_lines: int | None = None
    sas_program: bool = False
    xpt_version: int | None = None
    threads: int | None = None  # changes no value, so it is never recorded

    def to_json(self) -> dict[str, Any]:
        """Returns the options that differ from the defaults, as JSON.

        Defaults are left out so that adding an option makes no stored output out of date.
        """
        stated = {
            key: value
            for key, value in vars(self).items()
            if value != getattr(_DEFAULTS, key) and key != "threads"
        }
        if self.declare:
            stated["declare"] = {name: each.to_json() for name, each in self.declare.items()}
        return stated

    def deciding_values(self, extension: str) -> dict[str, Any]:
        """Returns those that decide the values of an output, wherever its letters are put."""
        stated = self.to_json()
        if self.special_missing == "keep":
            del stated["special_missing"]
        if extension != "xpt":
            stated.pop("xpt_version", None)
        return stated

    @property
    def files(self) -> dict[str, Path]:
        """Returns the further files that decide a conversion, by their options."""
        stated = {"catalog": self.catalog, "layout": self.layout}
        return {key: Path(path).expanduser() for key, path in stated.items() if path}

    @property
    def missing_codes_in_csv(self) -> SpecialMissing:
        """Returns how special missing codes are written to CSV.

        The SAS program loads only the CSV file, so with it the cells must hold the codes.
        """
        is_for_sas = self.sas_program and self.special_missing == "aside"
        return "keep" if is_for_sas else self.special_missing

    def __post_init__(self) -> None:
        start, stop = self.rows or (0, None)
        if start < 0 or (stop is not None and stop < start):
            raise SasCsvError("rows must be START:STOP, counted from 0, with START <= STOP.")
        if self.part and not 1 <= self.part[0] <= self.part[1]:
            raise SasCsvError("part must be I/N, with I from 1 to N.")
        if self.header_line and (self.no_header or self.names):
            raise SasCsvError("header_line cannot go with no_header or names.")
        if self.year_cutoff is not None and not 1582 <= self.year_cutoff <= 9900:
            raise SasCsvError("year_cutoff must be a year of four digits, such as 1926.")
        if self.xpt_version not in (None, 5, 8):
            raise SasCsvError("xpt_version must be 5 or 8.")
        if (self.footer_lines or 0) < 0:
            raise SasCsvError("footer_lines must be 0 or more.")
        for name in ("threads", "header_line", "data_line"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise SasCsvError(f"{name} must be 1 or more.")

    @classmethod
    def checked(cls, settings: dict[str, Any]) -> Options:
        """Validates keyword arguments from a user, and returns them as Options."""
        if not settings:
            return cls()
        from sascsv.core.validation import validated

        paths = {key: str(settings[key]) for key in ("catalog", "layout") if settings.get(key)}
        return validated(cls, settings | paths)

    @classmethod
    def from_json(cls, settings: dict[str, Any]) -> Options:
        values: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in settings.items()
        }
        declared = values.pop("declare", {})
        return cls(**values, declare={name: Declaration(**d) for name, d in declared.items()})


_DEFAULTS = Options()
