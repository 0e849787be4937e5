"""One pass over a file for several writers: whoever first needs a span reads it for all."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

Span = tuple[int, int]  # offset and size
_SPANS_PER_THREAD = 12  # threads that fill row groups are this far apart, or nearly


@dataclass
class _Held:
    waiting_for: set[Sharer]
    buffer: Future[bytearray] = field(default_factory=Future)


class SharedReads:
    def __init__(self, writers: int, threads: int) -> None:
        self.cores, self.most_held = threading.Semaphore(threads), _SPANS_PER_THREAD * threads
        self.changed = threading.Condition()
        self.held: dict[Span, _Held] = {}
        self.sharers = [Sharer(self) for _ in range(writers)]
        self.active = set(self.sharers)


class Sharer:
    """One writer's access to the shared reads.

    Until its context ends, the other writers keep what they read for it.
    """

    def __init__(self, shared: SharedReads) -> None:
        self._shared, self.cores = shared, shared.cores
        self._seen: set[Span] = set()

    def read(self, offset: int, size: int, fetch: Callable[[], bytearray]) -> bytearray:
        shared, span = self._shared, (offset, size)
        if span in self._seen:  # in a second pass, which is its own affair
            return fetch()
        with shared.changed:
            # The one that is furthest behind never waits, so all get on.
            shared.changed.wait_for(
                lambda: (
                    span in shared.held
                    or len(shared.held) < shared.most_held
                    or span < min(shared.held)
                )
            )
            is_first = span not in shared.held
            held = shared.held.setdefault(span, _Held(set(shared.active)))
            self._pass(span)
        if is_first:
            try:
                held.buffer.set_result(fetch())
            except BaseException as error:
                held.buffer.set_exception(error)
        return held.buffer.result()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        with self._shared.changed:
            self._shared.active.discard(self)
            for span in list(self._shared.held):
                self._pass(span)

    def _pass(self, span: Span) -> None:
        self._seen.add(span)
        waiting_for = self._shared.held[span].waiting_for
        waiting_for.discard(self)
        if not waiting_for:
            del self._shared.held[span]
        self._shared.changed.notify_all()
