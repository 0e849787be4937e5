"""What each informat means: SAS's own, those of an INVALUE, and those that HCUP assumes."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from sascsv.core.columns import ColumnType
from sascsv.core.value_labels import Key, Range
from sascsv.formats.programs.proc_format import UserInformat, user_informat
from sascsv.formats.programs.statements import NotUnderstood, Statement
from sascsv.formats.sas7bdat.display import DisplayFormat

# In the order of the kernel's `Reading`: each one's type, and SAS's informats with their widths.
READINGS: dict[str, tuple[ColumnType, dict[str, int]]] = {
    "text": ("text", {"$CHAR": 0}),
    "trimmed_text": ("text", {"$": 0, "$F": 0}),
    "number": ("number", {"": 0, "F": 0, "BEST": 12, "E": 12, "D": 12, "Z": 0}),
    "amount": ("number", {"COMMA": 1, "DOLLAR": 1}),
    "ymd": ("date", {"YYMMDD": 6, "B8601DA": 8, "ND8601DA": 8, "E8601DA": 10, "IS8601DA": 10}),
    "mdy": ("date", {"MMDDYY": 6}),
    "dmy": ("date", {"DDMMYY": 6, "DATE": 7}),
    "ym": ("date", {"YYMMN": 4}),
    "time": ("time", {"TIME": 8, "E8601TM": 8}),
    "datetime": ("datetime", {"DATETIME": 18}),
    "iso_datetime": ("datetime", {"E8601DT": 19, "IS8601DT": 19, "YMDDTTM": 19}),
}
_READING_OF = {name: reading for reading, (_, names) in READINGS.items() for name in names}
_HCUP = re.compile(r"N([0-9]{1,2})P([0-9]?)F|DATE(10)F")
_HCUP_DIGITS = {"9": ".", "8": ".A", "7": ".B", "6": ".C"}


@dataclass(frozen=True)
class Informat:
    reading: str
    decimals: int = 0
    texts: dict[str, Key] = field(default_factory=dict)  # fields that stand for a certain value
    numbers: list[tuple[Range, Key]] = field(default_factory=list)  # the same, once they are read
    is_assumed: bool = False  # it is one of HCUP's, which the program does not define


class Informats:
    def __init__(self) -> None:
        self._statements: dict[str, Statement] = {}
        self._defined: dict[str, UserInformat] = {}

    def define(self, name: str, statement: Statement) -> None:
        self._statements[name] = statement

    def default_width(self, name: str) -> int:
        if own := self._own(name):
            stated = own.options.get("DEFAULT", "")
            widths = [*map(len, own.texts), DisplayFormat.parse(own.other).width]
            return int(stated) if re.fullmatch("[0-9]{1,5}", stated) else max(widths)
        return READINGS[_READING_OF[name]][1][name] if name in _READING_OF else 0

    def meaning(self, informat: DisplayFormat, line: int) -> Informat:
        if not (own := self._own(informat.name)):
            if informat.name not in _READING_OF or informat.decimals > 32:
                raise NotUnderstood(line, f"sascsv does not know the informat {informat}")
            return Informat(_READING_OF[informat.name], informat.decimals)
        other = DisplayFormat.parse(own.other) if own.other else informat._replace(name="")
        if other.name.startswith("$") or self._own(other.name):
            raise NotUnderstood(line, f"sascsv cannot follow {informat} on to {other}")
        texts = own.texts
        if "UPCASE" in own.options:
            texts = {each: v for k, v in texts.items() for each in (k, k.lower(), k.capitalize())}
        if "JUST" in own.options:
            texts = {" " * n + k: v for k, v in texts.items() for n in range(informat.width)}
        is_assumed = informat.name not in self._statements
        return replace(
            self.meaning(other, line), texts=texts, numbers=own.numbers, is_assumed=is_assumed
        )

    def _own(self, name: str) -> UserInformat | None:
        if name not in self._defined:
            if name in self._statements and not name.startswith("$"):
                self._defined[name] = user_informat(Statement(self._statements[name].tokens))
            elif found := _HCUP.fullmatch(name):
                self._defined[name] = _hcup(int(found[1] or 10), int(found[2] or 0), bool(found[3]))
        return self._defined.get(name)


def _hcup(width: int, decimals: int, is_date: bool) -> UserInformat:
    """Returns an informat as HCUP's later programs define it, since its older ones do not."""
    shape = "-" + "#" * (width - 1 - decimals - bool(decimals)) + ("." + "#" * decimals).rstrip(".")
    texts: dict[str, Key] = {shape.replace("#", d): value for d, value in _HCUP_DIGITS.items()}
    texts |= {"-5": ".N"} if width == 2 else {}
    return UserInformat({}, texts, other="MMDDYY10." if is_date else f"{width}.{decimals or ''}")
