"""Codes as papers print them: E11.x, E11* and 250.00-250.93."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import takewhile

from sascsv.core.errors import SasCsvError

CODE = r"[A-Za-z]{0,2}\d[\w.]*"
DASH = r"[-\u2010-\u2015\u2212]"
_DASH = f" *{DASH} *"
CODE_OR_PATTERN = rf"(?:{CODE}[*%]*(?:{_DASH}{CODE}[*%]*)?|[A-Z][.x]*[x*%])"
_RANGE = re.compile(rf"([\w.]+[*%]*){_DASH}([\w.]+[*%]*)")
_ANY_ENDING = re.compile(r"(?<=.)[x*%]+$")
# Stricter than what `patterns: true` takes, so that words such as Essex raise no question.
_LOOKS_LIKE_ONE = re.compile(
    rf"{CODE}[*%]+|[A-Za-z]{{0,2}}\d[\w.]*x[\w.]*|[A-Z][.x]*[x*%]|{CODE}[*%]*{_DASH}{CODE}[*%]*"
)


@dataclass(frozen=True)
class Wildcard:
    stem: str  # in which an x, after the first character, is any one
    any_ending: bool

    def likes(self) -> list[str]:
        """Returns the equivalent SQL LIKE patterns, with backslash as the escape character."""
        escaped = re.sub(r"[\\%_]", r"\\\g<0>", self.stem)
        like = escaped[:1] + escaped[1:].replace("x", "_")
        if not self.any_ending:
            return [like]
        return [f"{like}%", like[:-1]] if like.endswith(".") else [f"{like}%"]

    @property
    def start(self) -> str:
        """Returns the prefix that every match starts with."""
        return (self.stem[:1] + self.stem[1:].partition("x")[0]).removesuffix(".")


@dataclass(frozen=True)
class Range:
    low: str
    high: str

    @property
    def start(self) -> str:
        """Returns the prefix that every match starts with."""
        pairs = takewhile(lambda pair: pair[0] == pair[1], zip(self.low, self.high, strict=False))
        return "".join(character for character, _ in pairs)


Pattern = Wildcard | Range


def looks_like_pattern(code: str) -> bool:
    return bool(_LOOKS_LIKE_ONE.fullmatch(code))


def parse_pattern(code: str, pad: int | None) -> Pattern | None:
    """Parses a code as a range or a wildcard pattern, or returns None for a plain code."""
    if ends := _RANGE.fullmatch(code):
        low, high = (_end_of_range(end, pad) for end in ends.groups())
        if low[: len(high)].upper() > high.upper():
            raise SasCsvError(f"the range {code} is reversed. Its ends are compared as text.")
        first, last = (_ANY_ENDING.sub("", end).partition(".")[0] for end in ends.groups())
        if len(last) < len(first) and not last.isalpha():
            raise SasCsvError(f"the range {code} has a shortened end. Write both ends in full.")
        return Range(low, high)
    stem = _ANY_ENDING.sub("", code)
    return Wildcard(stem, stem != code) if stem != code or "x" in stem[1:] else None


def _end_of_range(end: str, pad: int | None) -> str:
    return end.zfill(pad or 0) if end.isdecimal() else _ANY_ENDING.sub("", end).replace(".", "")
