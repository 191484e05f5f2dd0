"""The ways to reach a map output that is not a local file."""

import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from fastshuffle._core.interrupts import check_interrupts
from fastshuffle.errors import ConfigError, LostOutputError, ShuffleError
from fastshuffle.shuffle.map_output import MapOutput

if TYPE_CHECKING:
    from fastshuffle.shuffle.client import Client

Wanted = tuple[Any, int, int]  # An output, an offset and a length.

_PIECE_BYTES = 1 << 20
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 2.0
# Bytes that arrive whole but wrong this often are wrong at their source.
_MAX_BAD_REPLIES = 3


class Arriving(Protocol):
    """One range on its way. Reading a missing one raises LostOutputError."""

    def readinto(self, buffer: Any) -> int: ...


class GoneError(ShuffleError):
    """The other side says that it has no such output, so there is no use in asking again."""


class Backoff:
    """Paces the retries for one output, until `patience` seconds after its first failure."""

    def __init__(self, patience: float) -> None:
        self._deadline = time.monotonic() + patience
        self._pause = _FIRST_PAUSE_SECONDS
        self._bad_replies = 0

    def next_pause(self, error: BaseException) -> float | None:
        """Return how long to wait after this failure, or None to give up."""
        self._bad_replies += type(error).__name__ in ("LostOutputError", "ProofError")
        left = self._deadline - time.monotonic()
        if left <= 0 or isinstance(error, GoneError) or self._bad_replies >= _MAX_BAD_REPLIES:
            return None
        pause, self._pause = self._pause, min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        return min(pause, left)


class Remote:
    """Fetches ranges. `patience` is how long a failing one is retried."""

    patience: float

    def ranges(self, wanted: Iterable[Wanted]) -> Generator[Arriving, None, None]:
        """Yield each range in turn. All are from one server. This is one try."""
        raise NotImplementedError

    def close(self) -> None:
        pass

    def place(self, output: Any) -> Callable[[int, int], bytearray]:
        """Return a function of (offset, length) that reads `output`, with retries."""
        return partial(self._read, output)

    def _read(self, output: Any, offset: int, length: int) -> bytearray:
        data = bytearray(length)
        backoff = None
        while True:
            try:
                with closing(self.ranges([(output, offset, length)])) as reply:
                    next(reply).readinto(data)
                return data
            except ConfigError:
                raise
            except ShuffleError as error:
                check_interrupts()
                backoff = backoff or Backoff(self.patience)
                if (pause := backoff.next_pause(error)) is None:
                    if isinstance(output, MapOutput):
                        raise output.lost(error) from error
                    raise LostOutputError(f"cannot fetch {output}: {error}", output) from error
                time.sleep(pause)


class HttpRemote(Remote):
    """Outputs at shuffle servers, named by a handle or a URL. `options()` are the Client's."""

    def __init__(
        self, secret: str | bytes, patience: float, options: Callable[[], dict[str, Any]] = dict
    ) -> None:
        self._secret, self.patience, self._options = secret, patience, options
        self._clients: list[Client] = []
        self._connecting = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return HttpRemote, (self._secret, self.patience, self._options)

    def ranges(self, wanted: Iterable[Wanted]) -> Generator[Arriving, None, None]:
        named = [(*str(output).rsplit("/", 1), offset, length) for output, offset, length in wanted]
        if not named:
            return
        with closing(self._client().ranges(named[0][0], [each[1:] for each in named])) as reply:  # type: ignore[misc,arg-type]
            for incoming in reply:
                if incoming.error:
                    raise GoneError(incoming.error)
                yield incoming

    def close(self) -> None:
        with self._connecting:
            while self._clients:
                self._clients.pop().close()

    def _client(self) -> "Client":
        with self._connecting:
            if not self._clients:
                from fastshuffle.shuffle.client import Client

                # A stalled transfer must leave time for other tries.
                timeout = max(self.patience / 3, 0.5)
                self._clients.append(Client(self._secret, timeout=timeout, **self._options()))
            return self._clients[0]


class EngineRemote(Remote):
    """Outputs that an engine's own `fetch(output, offset, length)` delivers."""

    def __init__(self, fetch: Callable[[Any, int, int], Any], patience: float) -> None:
        self._fetch, self.patience = fetch, patience

    def ranges(self, wanted: Iterable[Wanted]) -> Generator[Arriving, None, None]:
        for output, offset, _ in wanted:
            yield _Pieces(partial(self._fetch, output), offset)


class _Pieces:
    def __init__(self, fetch: Callable[[int, int], Any], offset: int) -> None:
        self._fetch, self._offset = fetch, offset

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)
        for start in range(0, len(view), _PIECE_BYTES):
            target = view[start : start + _PIECE_BYTES]
            try:
                data = self._fetch(self._offset, len(target))
            except (FileNotFoundError, LookupError) as error:
                raise GoneError(repr(error)) from error
            except (OSError, EOFError) as error:
                raise ShuffleError(repr(error)) from error
            if len(data) != len(target):
                raise LostOutputError(f"fetch gave {len(data)} bytes in place of {len(target)}")
            target[:] = data
            self._offset += len(target)
        return len(view)
