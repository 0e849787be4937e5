"""The weights of a code list's groups, from which `measure` adds up a score."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sascsv.core.columns import Weight
from sascsv.core.errors import SasCsvError, nearest

_NUMBER = re.compile(r"[-+]?(\d{1,12}(\.\d{0,20})?|\.\d{1,20})")


def weights_of(
    groups: Sequence[str], points: Sequence[str], replaced: Sequence[str]
) -> tuple[Weight, ...]:
    """Takes a cell of each column for each code. One row of a group may speak for all of them."""
    known = {group.casefold(): group for group in groups}
    stated: dict[str, set[str]] = {group: set() for group in groups}
    hidden: dict[str, dict[str, None]] = {group: {} for group in groups}
    for group, text, others in zip(groups, points, replaced, strict=True):
        stated[group].update([_number(text, group)] if text else [])
        names = [others] if others.casefold() in known else re.split("[,;]", others)
        for name in filter(None, map(str.strip, names)):
            if known.get(name.casefold(), group) == group:
                raise SasCsvError(
                    f"{group} replaces {name!r}, which is no other group of the list."
                    f"{nearest(name, set(groups) - {group})}"
                )
            hidden[group][known[name.casefold()]] = None
    for group, own in stated.items():
        if len(own) != 1:
            raise SasCsvError(f"the group {group} has {'several weights' if own else 'no weight'}.")
    return tuple(Weight(group, min(own), tuple(hidden[group])) for group, own in stated.items())


def _number(text: str, group: str) -> str:
    plain = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(plain):
        raise SasCsvError(f"the weight of {group} is {text!r}, which is not a number.")
    return repr(float(plain))
