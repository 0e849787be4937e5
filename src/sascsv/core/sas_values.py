"""SAS's missing values, and the limits of its calendar."""

from __future__ import annotations

import struct

MISSING_CODES = "_ABCDEFGHIJKLMNOPQRSTUVWXYZ"
# All the missing values as SAS writes them, in the order in which it sorts them.
MISSINGS = ["._", ".", *(f".{code}" for code in MISSING_CODES[1:])]

# These are SAS dates, which count days from 1960.
FIRST_DAY, LAST_DAY = -715_509, 2_936_547  # the years 1 to 9999
DAYS_AFTER_ABSENT_LEAP_DAYS = (745_154, 2_206_123)  # SAS has no 29 February in 4000 and 8000


def stored(value: float | str) -> bytes:
    """Returns a number, or one of MISSINGS, as the bytes of a double."""
    if isinstance(value, str):
        return struct.pack("=Q", (0xFFFFFF - MISSINGS.index(value)) << 40)
    return struct.pack("=d", value)
