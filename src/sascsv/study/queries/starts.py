"""The datasets' columns, as the starts of their files show them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sascsv.errors import SasCsvError
from sascsv.formats.opening import open_source
from sascsv.queries.tables.table import Member, MemberFiles
from sascsv.study.steps.base import Step
from sascsv.study.steps.conversions import Conversion


class Starts:
    def __init__(self, maker: Callable[[Path], Step]) -> None:
        self._maker = maker
        self._found: dict[str, tuple[MemberFiles, bool] | None] = {}

    def of(self, member: Member) -> tuple[MemberFiles, bool] | None:
        """With whether their types are sure. None for a result, or a file that cannot be read."""
        if member.path not in self._found:
            step, self._found[member.path] = self._maker(Path(member.path)), None
            # If it cannot be read, its own job will say why, and the rest can still run.
            if isinstance(step, Conversion):
                with (
                    suppress(SasCsvError),
                    open_source(step.dataset.path, step.options, start_only=True) as source,
                ):
                    expected = MemberFiles.expected(source.columns)
                    self._found[member.path] = expected, source.types_are_certain
        return self._found[member.path]
