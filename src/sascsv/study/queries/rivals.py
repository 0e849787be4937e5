"""The other published results that a query must take into account when it hides its own.

Of two that could give each other away, one yields: it is told the other's rows, and reads them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from sascsv.queries.engine.scope import Rival
from sascsv.queries.model import Query

_UNSEEN: dict[str, object] = {"from_": [], "where": None}


def rivals_of(
    name: str,
    published: Mapping[str, Query],
    place: Callable[[str], int],
    ready: Callable[[str], float],
) -> Iterator[Rival]:
    """`published` are those over the same data.

    `place` is a query's turn in the study, and `ready` the turn after which its rows can be read.
    """
    query = published[name]
    for other, its in published.items():
        if other == name:
            continue
        if query.has_steps:
            # Its table is the easiest to merge, so it yields to all whose rows it can read.
            if ready(other) < place(name) and (not its.has_steps or place(other) < place(name)):
                yield from (Rival(from_=r.from_, where=r.where) for r in its.as_rivals() if r.from_)
        elif its.has_steps:
            sees = ready(name) >= place(other) and ([other], None) != (query.from_, query.where)
            yield Rival(from_=[other] if sees else [])
        else:
            is_same = (its.from_, its.where) == (query.from_, query.where)
            sees = place(other) < place(name) and not is_same and ready(other) < place(name)
            yield from (
                rival.model_copy(update={} if sees else _UNSEEN) for rival in its.as_rivals()
            )
