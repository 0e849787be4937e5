"""Which columns a query may use, from its own words. In doubt a column counts as used."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from sascsv.core.columns import matching_columns

ALL = "*"


def texts_in(settings: Any) -> Iterator[str]:
    """Yields every key and string in the settings, at any depth."""
    if isinstance(settings, str):
        yield settings
    elif isinstance(settings, dict):
        yield from texts_in([*settings, *settings.values()])
    elif isinstance(settings, list | tuple):
        for item in settings:
            yield from texts_in(item)


def used_among(names: Sequence[str], texts: Sequence[str]) -> list[str]:
    """Returns the names that one of the texts mentions, or matches as a pattern.

    If there are none it returns the first name, since even a row count needs a column.
    """
    # In `DX* desc` the pattern is only the first word.
    patterns = {part for text in texts for part in (text, re.sub(r"(?i) +(asc|desc)$", "", text))}
    matched, typed = matching_columns(names, patterns), "\n".join(texts).casefold()

    def is_named(name: str) -> bool:
        # A name may have a suffix, as in PAY__missing or a join's PAY_other.
        return name in typed and bool(re.search(rf"(?<!\w){re.escape(name)}(?![^\W_])", typed))

    spellings = {name: {name.casefold(), name.casefold().replace('"', '""')} for name in names}
    used = [name for name in names if name in matched or any(map(is_named, spellings[name]))]
    return used or list(names[:1])
