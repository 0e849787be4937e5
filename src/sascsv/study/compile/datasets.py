"""The study's datasets, as the members of tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field, model_validator

from sascsv.core.columns import ColumnFinder, matches_any
from sascsv.core.errors import SasCsvError, nearest
from sascsv.core.options import Declaration, by_position
from sascsv.core.settings import Names, Settings
from sascsv.engine.tables.table import ColumnSetting, Member, Table
from sascsv.formats.opening import open_source
from sascsv.formats.registry import FORMATS
from sascsv.records.record import record_path
from sascsv.study.compile.copies import Copies
from sascsv.study.config.folder import Study


class TableSetting(Settings):
    datasets: Names = Field(min_length=1)
    """Names of datasets, or patterns."""
    columns: dict[str, ColumnSetting] = Field(default_factory=dict)
    """Settings for columns, by name or pattern."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        return {"datasets": value} if isinstance(value, str | list) else value


class Datasets:
    def __init__(self, study: Study, copies: Copies) -> None:
        self._study, self._copies = study, copies

    def member(self, name: str, columns: dict[str, ColumnSetting]) -> Member:
        """Returns a dataset as a member of a table.

        Queries see codes, not labels, and a CSV file's text gets the types that their table
        gives it.
        """
        own, path = self._study.options_for(name), self._study.output_of(name, "parquet")
        options = replace(own, value_labels=False)
        if as_text := self._columns_to_keep_as_text(name, columns):
            options = replace(options, declare=options.declare | as_text)
        if options != own:
            path = self._copies.with_options(name, options)
        return Member(name=name, path=str(path), date_order=own.date_order)

    def _columns_to_keep_as_text(
        self, name: str, columns: dict[str, ColumnSetting]
    ) -> dict[str, Declaration]:
        """Returns declarations that keep as text the CSV columns that a table pads or types.

        Type inference could make a number of 250.00, or of 20140601.
        """
        dataset, own = self._study.datasets[name], self._study.options_for(name)
        is_untyped = FORMATS[dataset.format].is_delimited and not record_path(dataset.path).exists()
        if not columns or not is_untyped:
            return {}
        try:
            all_text = replace(own, declare={"*": Declaration("text")}, value_labels=False)
            with open_source(dataset.path, all_text, start_only=True) as source:
                names = [column.name for column in source.columns]
        except SasCsvError:
            return {}  # its own job will say why
        _, settings = Table(name=name, members=[], columns=columns).settings_for(names)
        stated = by_position(own.declare, ColumnFinder(names).matching)
        return {
            names[position]: stated.get(position, Declaration()).with_later(Declaration("text"))
            for position, setting in sorted(settings.items())
            if (setting.pad or setting.type not in (None, "number"))
            and not stated.get(position, Declaration()).type
        }

    def matching(self, patterns: Sequence[str], columns: dict[str, ColumnSetting]) -> list[Member]:
        names: list[str] = []
        for pattern in patterns:
            found = [name for name in self._study.datasets if matches_any(name, [pattern])]
            if not found:
                raise SasCsvError(
                    f"no dataset matches {pattern!r}.{nearest(pattern, self._study.datasets)}"
                )
            names += found
        return [self.member(name, columns) for name in dict.fromkeys(names)]
