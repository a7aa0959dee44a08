"""Spares a program that has many kernels a call to the daemon for each.

One config in a list costs about a tenth of a lookup. So whenever the number of lookups has doubled,
a process asks for all of its tuner's configs, provided that they cost no more than a few times what
it has spent so far. A large store therefore slows no small program.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

_FIRST_AFTER_LOOKUPS = 16
_CONFIGS_PER_LOOKUP = 64
_MOST_CONFIGS = 4096
# An operator's pruning or denial must reach a program that runs for weeks.
_GOOD_FOR_S = 10


class Prefetcher:
    """Holds the configs of one tuner on one device."""

    def __init__(self) -> None:
        self._by_digest: dict[str, Any] = {}
        self._since = time.monotonic()
        self._hits, self._next_at = 0, _FIRST_AFTER_LOOKUPS

    def get(self, digest: str) -> Any:
        if time.monotonic() - self._since > _GOOD_FOR_S:
            self._by_digest, self._since = {}, time.monotonic()
            self._hits, self._next_at = 0, _FIRST_AFTER_LOOKUPS
        return self._by_digest.get(digest)

    def count_hit(self, fetch: Callable[[int], list[Any]]) -> None:
        """Counts a lookup that the daemon has answered. `fetch` takes a limit."""
        self._hits += 1
        limit = self._hits * _CONFIGS_PER_LOOKUP
        if self._hits == self._next_at and limit <= _MOST_CONFIGS:
            self._next_at *= 2
            self._by_digest = {config["key"]["digest"]: config for config in fetch(limit)}
