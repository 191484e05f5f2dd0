"""The shuffle server: sends byte ranges of map outputs from a background thread."""

import asyncio
import socket
import threading
from concurrent.futures import Future
from functools import partial
from ssl import SSLContext
from typing import Self

from fastshuffle.errors import ClosedError, ConfigError
from fastshuffle.shuffle.auth import FilePath, Signer, new_secret, tls_context
from fastshuffle.shuffle.served import Registry

_BACKLOG = 4096  # Every reducer of a job may connect at the same moment.
_IDLE_SECONDS = 60


def serve(
    folder: FilePath | None = None,
    *,
    secret: str | bytes | None = None,
    host: str = "127.0.0.1",
    port: int = 0,
    certificate: FilePath | None = None,
    key: FilePath | None = None,
    ca: FilePath | None = None,
    ssl_context: SSLContext | None = None,
) -> "Server":
    """Serve the finished map outputs in `folder` to readers that know `secret`.

    Without `secret`, one is made: see `Server.secret`. Port 0 takes any free port. With
    `certificate` (and `key`, unless that file holds it) or `ssl_context` the server speaks TLS.
    With `ca`, clients need a certificate from that authority.
    """
    context = tls_context(ssl_context, certificate, key, ca, server_side=True)
    server = Server(new_secret() if secret is None else secret, host, port, context)
    if folder is not None:
        try:
            server.register(folder)
        except BaseException:
            server.close()
            raise
    return server


class Server:
    """A running server, made by `serve`. It listens at `url`. Any thread may call it."""

    def __init__(
        self, secret: str | bytes, host: str, port: int, context: SSLContext | None
    ) -> None:
        self.secret = secret
        self._signer = Signer(secret)
        self._registry = Registry()
        self._stop: Future[None] = Future()
        self._closing = threading.Lock()
        listener = _listen(host, port)
        self.url = _url(host, listener, secure=context is not None)
        started: Future[None] = Future()
        self._thread = threading.Thread(
            target=self._run,
            args=(listener, context, started),
            name="fastshuffle-server",
            daemon=True,
        )
        self._thread.start()
        try:
            started.result()
        except BaseException:
            self.close()
            raise

    def register(self, folder: FilePath, secret: str | bytes | None = None) -> None:
        """Serve `folder` under `secret` (by default the server's own), and under no other.

        Folders that share a secret are searched in the order of their registration.
        """
        if self._stop.done():
            raise ClosedError(f"the server at {self.url} is closed")
        self._registry.add(folder, self._signer if secret is None else Signer(secret))

    def unregister(self, folder: FilePath) -> None:
        """Stop serving `folder`, if it is served."""
        self._registry.remove(folder)

    def close(self) -> None:
        """Cut off any transfers, free the port and end the thread."""
        with self._closing:
            if not self._stop.done():
                self._stop.set_result(None)
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(
        self, listener: socket.socket, context: SSLContext | None, started: Future[None]
    ) -> None:
        try:
            # Not the process's choice of loop: uvloop has no sendfile.
            with listener, asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                runner.run(self._serve(listener, context, started))
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    async def _serve(
        self, listener: socket.socket, context: SSLContext | None, started: Future[None]
    ) -> None:
        from aiohttp import web

        from fastshuffle.shuffle.replies import answer

        http = web.Server(
            partial(answer, self._registry),
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=_IDLE_SECONDS,
        )
        loop = asyncio.get_running_loop()
        accepting = await loop.create_server(http, sock=listener, ssl=context, backlog=_BACKLOG)
        started.set_result(None)
        await asyncio.wrap_future(self._stop)

        # A graceful shutdown would wait for stalled clients. Handlers end before their
        # transports, because asyncio cannot abort a transport in the middle of a sendfile.
        accepting.close()
        transports = [each.transport for each in http.connections if each.transport is not None]
        handlers = asyncio.all_tasks() - {asyncio.current_task()}
        for handler in handlers:
            handler.cancel()
        await asyncio.gather(*handlers, return_exceptions=True)
        for transport in transports:
            transport.abort()


def _listen(host: str, port: int) -> socket.socket:
    if not host:
        raise ConfigError("host is empty: give an address, or 0.0.0.0 for all of them")
    if not isinstance(port, int) or not 0 <= port <= 65535:
        raise ConfigError(f"port must be a number from 0 to 65535, not {port!r}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise ConfigError(f"cannot listen on {host} port {port}: {error.strerror}") from error


def _url(host: str, listener: socket.socket, *, secure: bool) -> str:
    address, port = listener.getsockname()[:2]
    if address in ("0.0.0.0", "::"):
        host = socket.gethostname()
    elif ":" in host:
        host = f"[{host}]"
    return f"{'https' if secure else 'http'}://{host}:{port}"
