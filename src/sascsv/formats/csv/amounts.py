"""Numbers as SAS and Excel show them: with thousands separators, or a currency's sign."""

from __future__ import annotations

from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

CURRENCIES = "$£€¥"
_BLANKS = r" \x{a0}\x{202f}"
_MISSING = r"(?:\.[A-Z_]?)?"


@cache
def _pattern(decimal: str, currency: str) -> str:
    """Returns a regular expression for amounts with this decimal mark and currency.

    It allows at most 15 digits before the mark, all of which a double keeps.
    """
    separators = ["\\." if decimal == "," else ",", f"[{_BLANKS}]", "['\u2019]"]
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:{s}\d{{3}}){{1,4}}" for s in separators)
    number = rf"(?:0|[1-9]\d{{0,14}}|{grouped})(?:[{decimal}]\d+)?"
    if currency:
        sign, gap = f"[{currency}]", f"[{_BLANKS}]*"
        number = rf"(?:{sign}{gap}-?{number}|{number}(?:{gap}{sign})?)"
    return rf"^ *(?:-?{number}|\({number}\)|{_MISSING}) *$"


def are_amounts(text: pa.Array, decimal: str, currency: str) -> bool:
    return bool(pc.match_substring_regex(text, _pattern(decimal, currency)).false_count == 0)


def any_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(text, pattern).true_count)


def as_plain_numbers(text: pa.Array, decimal: str) -> pa.Array:
    """Accountants put a negative amount in brackets."""
    dropped = rf"[{CURRENCIES}{_BLANKS}'\x{{2019}})]" + ("|," if decimal == "." else "")
    text = pc.replace_substring_regex(text, dropped, "")
    if decimal == ",":  # a dot that starts a missing value stays
        text = pc.replace_substring_regex(text, r"\.(\d)", r"\1")
    return pc.replace_substring(text, "(", "-")
