"""A loopback TCP proxy that spoils chosen transfers.

    with FaultyProxy(server.url, [Fault("refuse"), None, Fault("cut", after=5000)]) as proxy:
        ...  # Fetch from proxy.url.

A transfer is one request and its reply, also on a connection that is kept alive. Transfers take
the faults in turn; None, and every transfer after the last fault, passes unharmed. `faults` may
instead be a function of the request's bytes. Only plain HTTP is understood.
"""

import re
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Fault:
    """What happens once `after` bytes of the reply's body have passed.

    "cut" closes the connection, "stall" falls silent and "corrupt" inverts the next byte. A
    shorter body passes unharmed. "refuse" closes the connection without any reply.
    """

    kind: str
    after: int = 0

    def __post_init__(self):
        assert self.kind in ("refuse", "stall", "cut", "corrupt")


class FaultyProxy:
    """Records `requests`, the count of `connections`, and the faults that `struck`."""

    def __init__(self, target_url, faults=()):
        target = urlsplit(target_url)
        assert (target.scheme, target.hostname) == ("http", "127.0.0.1")
        self._target = (target.hostname, target.port)
        waiting = None if callable(faults) else iter(faults)
        self._choose = faults if waiting is None else lambda request: next(waiting, None)
        self.requests, self.struck, self.connections = [], [], 0
        self._lock = threading.Lock()
        self._closed = False
        self._sockets, self._relays = [], []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._closed = True
        socket.create_connection(self._listener.getsockname()).close()  # Wakes accept().
        self._acceptor.join()
        self._listener.close()
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        for relay in self._relays:
            relay.join()

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            if self._closed:
                return client.close()
            self.connections += 1
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server = socket.socket()
            self._sockets += [client, server]
            self._relays.append(
                threading.Thread(target=self._relay, args=(client, server), daemon=True)
            )
            self._relays[-1].start()

    def _relay(self, client, server):
        with (
            suppress(OSError),
            client,
            server,
            client.makefile("rb") as requests,
            server.makefile("rb") as replies,
        ):
            server.connect(self._target)
            while True:
                head, length = _read_head(requests)
                request = head + requests.read(length)
                with self._lock:
                    self.requests.append(request)
                    fault = self._choose(request)
                if fault and fault.kind == "refuse":
                    return self.struck.append(fault)
                server.sendall(request)
                head, length = _read_head(replies)
                client.sendall(head)
                if fault and fault.after < length:
                    _copy(replies, client, fault.after)
                    self.struck.append(fault)
                    if fault.kind == "stall":
                        requests.read()  # Returns when the client gives up.
                    if fault.kind != "corrupt":
                        return
                    client.sendall(bytes(byte ^ 0xFF for byte in replies.read(1)))
                    length -= fault.after + 1
                _copy(replies, client, length)


def _read_head(stream):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        if not (line := stream.readline()):
            raise ConnectionResetError
        head += line
    return head, int(re.search(rb"(?im)^content-length: *(\d+)", head)[1])


def _copy(stream, destination, count):
    while count:
        if not (piece := stream.read1(min(count, 1 << 16))):
            raise ConnectionResetError
        destination.sendall(piece)
        count -= len(piece)
