"""Rows where any of the columns contains any code, taken literally."""

from __future__ import annotations

from typing import Literal

from sascsv.kinds.codes.base import Place
from sascsv.kinds.codes.row_match import RowMatch


class Substring(RowMatch):
    at: Literal["anywhere", "start", "end"] = "anywhere"
    """Where in the value the code must occur."""

    @property
    def place(self) -> Place:
        return self.at


KIND = Substring
