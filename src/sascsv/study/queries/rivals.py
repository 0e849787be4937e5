"""The other published results that a query must take into account when it hides its own.

Of two that could give each other away, one yields: it is told the other's rows, and reads them.
"""

from __future__ import annotations

from sascsv.queries.engine.scope import Rival
from sascsv.queries.model import Query
from sascsv.study.queries.definitions import Definitions

_UNSEEN: dict[str, object] = {"from_": [], "where": None}


def rivals_of(known: Definitions, name: str, query: Query) -> list[Rival]:
    if not (known.threshold if query.has_steps else query.minds_rivals and query.threshold):
        return []
    own, turn = known.datasets_behind([name]), list(known.queries).index

    def can_read(reader: str, other: str) -> bool:
        """Only if the other reads no files, and its input is made before the reader's turn."""
        inputs = known.queries.keys() & known.queries_read_by(other)
        return known.files[other].is_empty and all(turn(each) < turn(reader) for each in inputs)

    found: list[Rival] = []
    for other, its in known.queries.items():
        if other == name or not its.as_rivals() or own.isdisjoint(known.datasets_behind([other])):
            continue
        is_earlier = turn(other) < turn(name)
        if query.has_steps:
            # Its lines are the easiest to merge, so it yields to all whose rows it can read.
            if can_read(name, other) and (is_earlier or not its.has_steps):
                found += [Rival(from_=r.from_, where=r.where) for r in its.as_rivals() if r.from_]
        elif its.has_steps:
            is_same = ([other], None) == (query.from_, query.where)
            sees = is_earlier and not is_same and not can_read(other, name)
            found.append(Rival(from_=[other] if sees else []))
        else:
            is_same = (its.from_, its.where) == (query.from_, query.where)
            sees = is_earlier and not is_same and can_read(name, other)
            found += [r.model_copy(update={} if sees else _UNSEEN) for r in its.as_rivals()]
    return found
