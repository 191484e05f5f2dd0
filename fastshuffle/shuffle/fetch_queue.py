"""The map outputs that a reducer has yet to fetch, and which of them go into one request."""

import time
from collections import defaultdict
from dataclasses import dataclass
from heapq import heappop, heappush

from fastshuffle.shuffle.remote import Backoff
from fastshuffle.shuffle.runs import StoredRun

_MAX_REQUEST_OUTPUTS = 256


@dataclass
class Fetch:
    number: int  # Of the map.
    run: StoredRun
    backoff: Backoff | None = None  # Set once it has failed.
    not_before: float = 0


class FetchQueue:
    """Gives the earliest maps first, so that neighbours arrive together and can be merged.

    A number stays in the heaps after it has left `_waiting`, and is skipped when it surfaces.
    """

    def __init__(self) -> None:
        self._waiting: dict[int, Fetch] = {}
        self._ready: list[int] = []
        self._by_server: defaultdict[str | None, list[int]] = defaultdict(list)
        self._paused: list[tuple[float, int]] = []

    def __len__(self) -> int:
        return len(self._waiting)

    def __contains__(self, number: int) -> bool:
        return number in self._waiting

    def put(self, fetch: Fetch) -> None:
        self._waiting[fetch.number] = fetch
        if fetch.not_before:
            heappush(self._paused, (fetch.not_before, fetch.number))
            return
        heappush(self._ready, fetch.number)
        if not fetch.backoff:
            heappush(self._by_server[fetch.run.output.url], fetch.number)

    def remove(self, number: int) -> None:
        del self._waiting[number]

    def take(self, window: int, copies: int) -> list[Fetch]:
        """Return the first output that is ready, with others of its server, or none.

        The others are less than `window` maps on. Enough are left for `copies` threads.
        """
        now = time.monotonic()
        while self._paused and self._paused[0][0] <= now:
            heappush(self._ready, heappop(self._paused)[1])
        while self._ready:
            if (fetch := self._waiting.get(self._ready[0])) and fetch.not_before <= now:
                break
            heappop(self._ready)
        if not self._ready:
            return []
        most = min(-(-min(window, len(self)) // copies), _MAX_REQUEST_OUTPUTS)
        first = self._waiting.pop(heappop(self._ready))
        batch, url = [first], first.run.output.url
        if first.backoff:  # One that has failed goes alone, so that the blame is sure.
            return batch
        same = self._by_server[url]
        while same and len(batch) < most and same[0] < first.number + window:
            fetch = self._waiting.get(heappop(same))
            if fetch and not fetch.backoff and fetch.run.output.url == url:
                batch.append(self._waiting.pop(fetch.number))
        return batch
