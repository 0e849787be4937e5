"""SAS formats, such as DATE9. or Z11. Only a format's name marks a number as a date or time."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import NamedTuple

from sascsv.core.columns import Column, ColumnType

_LANGUAGE = (
    "(AFR|CAT|CRO|CSY|DAN|DES|DEU|ENG|ESP|EUR|FIN|FRA|FRS|HUN|ITA|MAC|NLD|NOR|POL|PTG|RUS|SLO|SVE)"
)
_ISO = "(B|E|IS|ND)8601"

# The unit that is stored decides, not what is shown: DTDATE shows a date, but holds seconds.
_FAMILIES: dict[ColumnType, str] = {
    "date": f"""
        DATE (DDMMYY|MMDDYY|YYMMDD)[BCDNPS]? {_ISO}DA JULIAN JULDATE PDJUL[GI] (WEEK|WORD)DAT[EX]
        WEEK[UVW] XYYMMDD MINGUO NENGO JNENGOW? HDATE HEBDATE
        DAY DOWNAME JULDAY MONNAME MONTH MONYY QTRR? WEEKDAY YEAR YYMON YYWEEK[UVW]
        (MMYY|YYMM|YYQR)[CDNPS]? YYQ[CDNPSZ]? NLDATE([LMSW]|CP|MN|WN|YR|YW|(MD|YM|YQ)[LMS]?)?
        JDATE(YMD|YDW|MDW?|YMW?|MNW|MON|QRW|QTR|SEM|SMW|WK)
        {_LANGUAGE}DF(DD|DE|WDX|WKX|DN|DWN|MN|MY)
    """,
    "datetime": f"""
        DATETIME DATEAMPM MDYAMPM TWMDY {_ISO}(DT|DX|DZ|LX|DN) JDATEYTW? JNENGOTW? {_LANGUAGE}DFDT
        DT(DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)
        NLDATM([LMSWZ]|AP|CP|WZ|DT|MN|WN|YR|YW|TM|TZ|(MD|YM|YQ)[LMS]?)?
    """,
    "time": f"""
        TIME TIMEAMPM TOD HHMM HOUR MMSS {_ISO}(TM|TX|TZ|LZ) NLTIME NLTIMAP JTIME(H[MW]?|HMS|MW|SW)
    """,
}
_MAX_ZERO_PAD = 32  # the widest Zw. that SAS has

DEFAULT_FORMATS = {"date": "YYMMDD10.", "datetime": "DATETIME26.6", "time": "TIME18.6"}


class DisplayFormat(NamedTuple):
    name: str = ""
    width: int = 0
    decimals: int = 0

    @classmethod
    @lru_cache(4096)  # a wide table has thousands of columns, and few formats
    def parse(cls, text: str) -> DisplayFormat:
        head, _, decimals = text.strip().upper().partition(".")
        name = head.rstrip("0123456789")
        width = head[len(name) :]
        if len(width) > 5 or not re.fullmatch("[0-9]{0,5}", decimals):
            return cls(text)
        return cls(name, int(width or 0), int(decimals or 0))

    @classmethod
    def stored(cls, name: str, width: int, decimals: int) -> DisplayFormat:
        """Builds a format from its stored name, width and decimals.

        Some writers other than SAS put the width into the name.
        """
        named = cls.parse(name)
        return cls(named.name, named.width or width, named.decimals or decimals)

    def __str__(self) -> str:
        return f"{self.name}{self.width or ''}.{self.decimals or ''}" if any(self) else ""

    @property
    def type(self) -> ColumnType:
        """Returns the type of a numeric column that has this format."""
        return _family(self.name)

    @property
    def shows_clock(self) -> bool:
        """Tells whether this is a format that SAS accepts for both times and datetimes."""
        return self.name in ("TOD", "TIMEAMPM")

    def suits(self, column_type: ColumnType) -> bool:
        return self.type == column_type or (self.shows_clock and column_type == "datetime")

    @property
    def zero_pad(self) -> int:
        pads = self.name == "Z" and not self.decimals and self.width <= _MAX_ZERO_PAD
        return self.width if pads else 0


def zero_pad(column: Column) -> int:
    return DisplayFormat.parse(column.format).zero_pad


@cache
def _family(name: str) -> ColumnType:
    if name:
        for column_type, names in _FAMILIES.items():
            if re.fullmatch("|".join(names.split()), name):
                return column_type
    return "number"
