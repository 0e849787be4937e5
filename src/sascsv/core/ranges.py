"""Counts outside the results: in tables of hits, in the report and on the terminal."""

from __future__ import annotations

from dataclasses import dataclass

VERSION = 1  # raise it when any rule here or in disclosure/ would publish another figure


def band_width(threshold: int) -> int:
    """Rounds the size of the largest small group up to a multiple of ten."""
    return _band_top(threshold - 1, 10)


@dataclass(frozen=True)
class Ranges:
    """Writes a count as the two ends of its band, or exactly if the threshold is 0."""

    threshold: int  # the largest in the study

    @property
    def least(self) -> int:
        """Returns the lowest count that a reader may distinguish from zero."""
        return band_width(self.threshold) + 1

    def people(self, count: int) -> str:
        return self._text(count, band_width(self.threshold))

    def rows(self, count: int) -> str:
        """Returns a row count as text, in bands ten times as wide as those for people.

        The bands are wider because one person may have many rows.
        """
        return self._text(count, 10 * band_width(self.threshold))

    def _text(self, count: int, width: int) -> str:
        if not width:
            return f"{count:,}"
        if count < self.least:
            return f"<{self.least}"
        top = _band_top(count, width)
        return f"{max(top - width + 1, self.least):,} to {top:,}"


def _band_top(count: int, width: int) -> int:
    return -(-count // width) * width
