"""Reads the parts of a Result that lie on workers."""

from collections.abc import Generator, Iterable
from functools import partial
from typing import Any

from distributed import get_worker

from fastshuffle.job.cluster import host
from fastshuffle.job.cluster.members import Member, on_worker
from fastshuffle.shuffle.client import TransferError
from fastshuffle.shuffle.remote import Arriving, EngineRemote, HttpRemote, Wanted


class ResultRemote(HttpRemote):
    """Goes straight to the workers, or through the scheduler if they cannot be reached.

    A pickled copy is for a worker, and uses that worker's certificate.
    """

    def __init__(self, client: Any, secret: str, patience: float) -> None:
        secure = client.scheduler.address.startswith(("tls:", "wss:"))
        options = partial(host.tls_options, client.security if secure else None, "client")
        super().__init__(secret, patience, options)
        self.members: dict[str, Member] = {}  # By the URL of their servers.
        self._dask_client = client
        self._relay = EngineRemote(partial(_relayed, client, self.members, patience), patience)
        self.direct = True

    def __reduce__(self) -> tuple[Any, ...]:
        return _for_worker, (self._secret, self.patience)

    def ranges(self, wanted: Iterable[Wanted]) -> Generator[Arriving, None, None]:
        wanted = list(wanted)
        if not self.direct or self._dask_client.status != "running":
            yield from self._relay.ranges(wanted)
            return
        try:
            yield from super().ranges(wanted)
        except TransferError:
            self.direct = False
            raise


def _for_worker(secret: str, patience: float) -> HttpRemote:
    return HttpRemote(secret, patience, get_worker().plugins[host.PLUGIN].client_options)


def _relayed(
    client: Any, members: dict[str, Member], patience: float, output: Any, offset: int, length: int
) -> bytes:
    member = members[output.url]
    if client.status != "running":
        raise FileNotFoundError("a Result on a cluster lasts only while its Dask client is open")
    if member.address not in client.nthreads():
        raise FileNotFoundError(f"the worker {member.address} has left the cluster")
    reading = on_worker(client, member, host.read, output.path, offset, length)
    data: bytes | None = reading.result(max(patience, 10))
    if data is None:
        raise FileNotFoundError(f"the worker {member.address} no longer has it")
    return data
