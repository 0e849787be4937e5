"""A wide transpose, a PIVOT or a program names columns after values. Messages must not."""

from __future__ import annotations

import re
from collections.abc import Collection

_HIDDEN = "(a name from the data)"
_SUGGESTION = re.compile(r" ?Did you mean.*")


def without_data_names(message: str, names: Collection[str], typed: str) -> str:
    """Hides `names`, which may have come from the data, in a message.

    Names that the user `typed` in the query are not secret, and stay.
    """
    if not names:
        return message
    message, typed = _SUGGESTION.sub("", message), typed.casefold()
    folded = message.casefold()
    for name in sorted(names, key=len, reverse=True):
        whole = rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
        if name.casefold() in folded and not re.search(whole, typed, re.IGNORECASE):
            message = re.sub(whole, _HIDDEN, message, flags=re.IGNORECASE)
    return message
