"""The datasets' columns, as the starts of their files show them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.formats.opening import open_source
from sascsv.study.steps.base import Step
from sascsv.study.steps.conversions import Conversion


@dataclass(frozen=True)
class Header:
    columns: list[Column]
    types_are_certain: bool  # if not, only all the values can tell


class HeaderCache:
    def __init__(self) -> None:
        self._found: dict[Path, Header | None] = {}

    def of(self, step: Step) -> Header | None:
        """Returns None for a query, and for an unreadable file, whose own job will say why."""
        if isinstance(step, Conversion) and step.output not in self._found:
            self._found[step.output] = None
            with (
                suppress(SasCsvError),
                open_source(step.dataset.path, step.options, start_only=True) as source,
            ):
                self._found[step.output] = Header(source.columns, source.types_are_certain)
        return self._found.get(step.output)
