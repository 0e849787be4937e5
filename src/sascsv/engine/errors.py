"""DuckDB's errors as ours. Those about the data quote it, so their text is left out."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from sascsv.core.errors import SasCsvError, StorageError
from sascsv.engine.database import literal
from sascsv.engine.sql.messages import binding_error

_OURS = "sascsv: "  # marks an error text that holds no data
_END = " (end)"


class WrongGuess(Exception):
    """A signal to restart the query, since a shortcut based on its first rows does not hold."""


class UnknownUntilRun(Exception):
    """A signal that a table's columns are not known yet, or its error is reported elsewhere."""


class OutOfMemory(StorageError):
    """The error that a query ran out of memory.

    DuckDB spills to scratch, but still needs more memory the more it has spilled.
    """


def fail(message: str) -> str:
    """Returns SQL that stops the query with this message."""
    return f"error({literal(marked(message))})"


def marked(message: str) -> str:
    """Marks one of our messages, so that it is recognised after passing through DuckDB."""
    return f"{_OURS}{message}{_END}"


def reworded(
    error: Exception, query: str, memory_mb: int, checking: bool, kept_as_numbers: Sequence[str]
) -> Exception:
    text = str(error).split("\n\nLINE ")[0].strip()
    kind = text.partition(" Error: ")[0]
    if _OURS in text:
        message = text.partition(_OURS)[2].partition(_END)[0]
        return WrongGuess() if message == WrongGuess.__name__ else SasCsvError(message)
    if kind.casefold() == "interrupt":
        return StorageError(f"query {query}: it was stopped.")
    if kind == "Out of Memory":
        return OutOfMemory(
            f"query {query}: it needs more than {memory_mb:,} MB of memory, or more scratch space. "
            "Raise query_memory_mb, or move TMPDIR to a larger disk."
        )
    if kind == "IO":
        return StorageError(f"query {query}: {text}")
    if kind == "Permission":
        path = re.search(r'"(.*?)"', text)
        return SasCsvError(
            "it reads a file that its SQL does not name outright, so a change to that file would "
            f"go unnoticed. Give the query\n  inputs: [{json.dumps(path[1] if path else 'FILE')}]"
        )
    if checking or kind in ("Binder", "Catalog", "Parser"):
        failure = binding_error(text)
    else:
        failure = SasCsvError(
            f"DuckDB stopped at a value ({kind if len(kind) < 30 else 'other'} error). Its message "
            "would show data, so it is left out. Check the casts; TRY_CAST allows gaps."
        )
    advice = "".join(
        f"\n{name} is a number here, because some of its values are no valid date or time. To "
        f"round them down, give its table\n  columns: {{{name}: {{type: date}}}}  (or datetime)"
        for name in kept_as_numbers[:1]
    )
    return type(failure)(f"{failure}{advice}")
