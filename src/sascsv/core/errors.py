"""Errors that the user can fix. Their messages name places, never data values."""

from __future__ import annotations

import errno
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike

FETCH_AGAIN = "Copy it again from its source."


class SasCsvError(Exception):
    """An error whose one message gives the file, the location, the cause and the remedy."""


class PlacedError(SasCsvError):
    """An error whose message already starts with its file or query."""


class StorageError(PlacedError):
    """An error from the operating system on a read or a write. A retry may succeed."""


class NotChecked(PlacedError):
    """The error that the second reader cannot open a file, so its values were not compared."""


class CellError(Exception):
    """An error in one cell, found by code that knows the row only within its piece of the table."""

    def __init__(self, row: int, column: str, cause: str) -> None:
        super().__init__(cause)
        self.row, self.column = row, column


def damaged(cause: str) -> SasCsvError:
    return SasCsvError(f"the file is damaged: {cause}. {FETCH_AGAIN}")


_REMEDIES = {
    errno.ENOSPC: "Free some space, or choose another disk.",
    errno.EDQUOT: "Free some of your quota, or choose another disk.",
    errno.EFBIG: "Raise the limit on file sizes, or choose another disk.",
    errno.EACCES: "Check the permissions, or choose another folder.",
    errno.EPERM: "Check the permissions, or choose another folder.",
    errno.EROFS: "Choose another folder.",
}


@contextmanager
def wrap_os_errors(action: str, path: str | PathLike[str]) -> Iterator[None]:
    """Turns an OSError into a message about `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "Check the path and its disk.")
        cause = error.strerror or str(error)
        raise StorageError(f"{path}: cannot {action}: {cause}. {remedy}") from error


@contextmanager
def exiting_on_error() -> Iterator[None]:
    """Ends the process with the message alone, where Python would print a traceback."""
    try:
        yield
    except SasCsvError as error:
        sys.exit(f"sascsv: {error}")


def nearest(name: str, candidates: Iterable[str]) -> str:
    """Returns a sentence that suggests a similar name, or nothing if no name is close."""
    from difflib import get_close_matches

    by_folded, words = {each.casefold(): each for each in candidates}, name.casefold().split()
    if "," in name:
        return " Put brackets, and no quotes, around a list."
    if words[1:] and by_folded.keys() >= set(words):
        return " Put commas between the names, and brackets around them."
    matches = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.65)
    return f" Did you mean {by_folded[matches[0]]!r}?" if matches else ""


def choices(name: str, candidates: Collection[str]) -> str:
    """Returns a sentence that suggests a similar name, or else lists them all."""
    return nearest(name, candidates) or f" The choices are {', '.join(candidates)}."


def some_of(names: list[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


@contextmanager
def error_context(place: str | PathLike[str]) -> Iterator[None]:
    """Puts `place` before the message of any error that does not name a place of its own."""
    try:
        yield
    except PlacedError:
        raise
    except SasCsvError as error:
        raise PlacedError(f"{place}: {error}") from None


def printable(text: str) -> str:
    """Escapes unprintable characters, so that text from a file cannot control the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


@contextmanager
def prefixed(key: str) -> Iterator[None]:
    """Names the setting that an error is about. Its file or query is named further out."""
    try:
        yield
    except PlacedError:
        raise
    except SasCsvError as error:
        raise type(error)(f"{key}: {error}") from None
