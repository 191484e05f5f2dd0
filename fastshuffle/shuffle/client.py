"""Fetches byte ranges of map outputs from shuffle servers.

Each call is one try. Retries, back-off and checksums belong to the caller, which can tell three
failures apart: LostOutputError (one range), TransferError and ProofError (the whole request).
"""

import os
from collections.abc import Generator, Iterable
from contextlib import closing
from http.client import HTTPException, HTTPResponse
from itertools import islice
from ssl import SSLContext
from typing import TYPE_CHECKING, Any, Self, cast

import urllib3

from fastshuffle.errors import ClosedError, ConfigError, LostOutputError, ShuffleError
from fastshuffle.shuffle import protocol
from fastshuffle.shuffle.auth import FilePath, Signer, same_proof, tls_context
from fastshuffle.shuffle.protocol import Range

if TYPE_CHECKING:
    from _typeshed import SupportsWrite, WriteableBuffer

_COPY_BYTES = 256 << 10
# Their product bounds the idle sockets, however many servers a job has.
_POOLED_SERVERS = 8
_IDLE_CONNECTIONS_PER_SERVER = 8


class TransferError(ShuffleError):
    """A request was refused, stalled or was cut off. Another try may succeed."""


class ProofError(ShuffleError):
    """The server does not accept the secret, or its reply does not prove it."""


class Incoming:
    """One range of a reply. It can be read until the next one is taken.

    Reading raises TransferError if the bytes do not arrive.
    """

    __slots__ = ("_body", "_status", "_url", "length", "name", "offset", "remaining")

    def __init__(self, url: str, wanted: Range, status: str, body: HTTPResponse) -> None:
        self.name, self.offset, self.length = wanted
        self.remaining = self.length if status == protocol.FOUND else 0
        self._url = url
        self._status = status
        self._body: HTTPResponse | None = body

    @property
    def error(self) -> LostOutputError | None:
        """None, or the error of a missing or short output. Reading raises the same."""
        if self._status == protocol.FOUND:
            return None
        end = self.offset + self.length
        cause = f"ends before byte {end}" if self._status == protocol.SHORT else "is missing"
        return LostOutputError(f"map output {self.name!r} at {self._url} {cause}", self.name)

    def readinto(self, buffer: "WriteableBuffer") -> int:
        """Fill `buffer`, or as much of it as the range has left. Return the count."""
        body = self._readable()
        with memoryview(buffer) as given, given.cast("B") as view:
            count = min(len(view), self.remaining)
            filled = 0
            while filled < count:
                try:
                    received = body.readinto(view[filled:count])
                except (OSError, HTTPException) as error:
                    raise self._failure(f"failed: {error}") from error
                if not received:
                    raise self._failure("was cut off")
                filled += received
                self.remaining -= received
        return count

    def read(self) -> bytes:
        """Return the rest of the range."""
        buffer = bytearray(self.remaining)
        self.readinto(buffer)
        return bytes(buffer)

    def copy_to(self, file: "SupportsWrite[memoryview]") -> None:
        """Write the rest of the range to a binary file. The file's errors pass unchanged."""
        self._readable()
        for piece in self._pieces():
            while piece:  # An unbuffered file may take only a part.
                written = file.write(piece)
                piece = piece[written if isinstance(written, int) else len(piece) :]

    def _pieces(self) -> Generator[memoryview, None, None]:
        buffer = memoryview(bytearray(min(self.remaining, _COPY_BYTES)))
        while self.remaining:
            yield buffer[: self.readinto(buffer)]

    def _readable(self) -> HTTPResponse:
        if self.error is not None:
            raise self.error
        if self._body is None:
            raise ClosedError(f"the reply has moved past this range of {self.name!r}")
        return self._body

    def _failure(self, cause: str) -> TransferError:
        place = self.offset + self.length - self.remaining
        return TransferError(f"fetching {self.name!r} from {self._url} at byte {place} {cause}")


class Client:
    """Keeps connections to any number of servers of one job. Threads may share it.

    `timeout` is the longest silence in seconds. `ca` is the authority to trust for https, and
    `certificate` and `key` are for servers that ask for one. A client with any TLS option
    refuses plain http. Proxies in the environment and redirects are ignored.
    """

    def __init__(
        self,
        secret: str | bytes,
        *,
        timeout: float = 60.0,
        certificate: FilePath | None = None,
        key: FilePath | None = None,
        ca: FilePath | None = None,
        ssl_context: SSLContext | None = None,
    ) -> None:
        if not timeout > 0:
            raise ConfigError(f"timeout must be above 0 seconds, not {timeout!r}")
        self._signer = Signer(secret)
        context = tls_context(ssl_context, certificate, key, ca, server_side=False)
        self._schemes = ("https://",) if context else ("http://", "https://")
        tls: dict[str, Any] = {"ssl_context": context}
        if context and not context.check_hostname:
            # Clusters often share one certificate, and urllib3 would check the name by itself.
            tls["assert_hostname"] = False
        self._pools = urllib3.PoolManager(
            _POOLED_SERVERS, maxsize=_IDLE_CONNECTIONS_PER_SERVER, timeout=timeout, **tls
        )

    def ranges(self, url: str, ranges: Iterable[Range]) -> Generator[Incoming, None, None]:
        """Yield one Incoming for each (name, offset, length), in order.

        Bytes left unread are skipped. Closing or dropping the generator gives up the rest.
        """
        waiting = iter(ranges)
        while batch := list(islice(waiting, protocol.MAX_RANGES)):
            yield from self._exchange(url, batch)

    def fetch(self, url: str, name: str, offset: int, length: int) -> bytes:
        """Return the bytes of one range."""
        with closing(self.ranges(url, [(name, offset, length)])) as reply:
            return next(reply).read()

    def close(self) -> None:
        """Close the idle connections."""
        pools = self._pools.pools
        for key in pools.keys():  # noqa: SIM118 (urllib3's container cannot be iterated)
            if pool := pools.get(key):
                pool.close()
        self._pools.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _exchange(self, url: str, batch: list[Range]) -> Generator[Incoming, None, None]:
        response, proof = self._request(url, protocol.encode_ranges(batch))
        # urllib3's own readinto goes through a temporary bytes object.
        body = cast(HTTPResponse, response._fp)
        try:
            statuses = self._proven_statuses(url, response, proof)
            if len(statuses) != len(batch):
                raise TransferError(f"the reply from {url} has the wrong number of statuses")
            pairs = list(zip(batch, statuses, strict=True))
            if body.length != sum(item[2] for item, status in pairs if status == protocol.FOUND):
                raise TransferError(f"the reply from {url} has the wrong length")
            for wanted, status in pairs:
                incoming = Incoming(url, wanted, status, body)
                try:
                    yield incoming
                    if incoming.remaining:
                        for _ in incoming._pieces():
                            pass
                finally:
                    incoming._body = None
        finally:
            if body.length == 0:
                body.close()
            else:
                response.close()  # Unread bytes would be taken for the next reply.
            response.release_conn()

    def _request(self, url: str, body: bytes) -> tuple[urllib3.HTTPResponse, str]:
        if not url.startswith(self._schemes):
            raise ConfigError(f"the URL {url!r} must start with {' or '.join(self._schemes)}")
        nonce = os.urandom(16).hex()
        proof = self._signer.request_proof(nonce, body)
        headers = {
            protocol.JOB_HEADER: self._signer.job,
            protocol.NONCE_HEADER: nonce,
            protocol.PROOF_HEADER: proof,
        }
        try:
            response = self._pools.connection_from_url(url).urlopen(
                "POST",
                protocol.PATH,
                body,
                headers,
                retries=False,
                redirect=False,
                preload_content=False,
            )
        except urllib3.exceptions.LocationValueError as error:
            raise ConfigError(f"the URL {url!r} is not valid: {error}") from error
        except urllib3.exceptions.HTTPError as error:
            raise TransferError(f"no reply from {url}: {error}") from error
        return cast(urllib3.HTTPResponse, response), proof

    def _proven_statuses(self, url: str, response: urllib3.HTTPResponse, proof: str) -> str:
        if response.status == 403:
            raise ProofError(f"{url} serves nothing under this secret")
        if response.status != 200:
            raise TransferError(f"{url} answered with HTTP status {response.status}")
        statuses = response.headers.get(protocol.STATUSES_HEADER, "")
        given = response.headers.get(protocol.PROOF_HEADER, "")
        if not same_proof(given, self._signer.reply_proof(proof, statuses)):
            raise ProofError(f"the reply from {url} does not prove the job's secret")
        return statuses
