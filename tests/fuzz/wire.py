"""Replies from a server on loopback that knows the secret but garbles what it sends."""

import socket
import threading
from contextlib import suppress
from http.client import parse_headers

from fuzz.mutation import jumble, mutated

import fastshuffle as fs
from fastshuffle.shuffle import protocol
from fastshuffle.shuffle.auth import Signer
from fastshuffle.shuffle.client import Client

SECRET = "only for this test"


def _answer(listener, random, body):
    with listener.accept()[0] as connection, connection.makefile("rb") as request:
        request.readline()
        headers = parse_headers(request)
        request.read(int(headers["Content-Length"]))
        statuses = jumble(random, "FFFMSx", 3) if random.random() < 0.3 else "FF"
        proof = Signer(SECRET).reply_proof(headers[protocol.PROOF_HEADER], statuses)
        length = f"Content-Length: {len(body)}"
        lines = [
            "HTTP/1.1 200 OK",
            random.choice([length] * 6 + ["Transfer-Encoding: chunked", f"{length}\r\n{length}0"]),
            f"{protocol.STATUSES_HEADER}: {statuses}",
            f"{protocol.PROOF_HEADER}: {proof}",
        ]
        parts = [*(f"{line}\r\n".encode() for line in lines), b"\r\n", body]
        if random.random() < 0.7:
            at = random.randrange(len(parts))
            parts[at] = mutated(random, parts[at])
        with suppress(OSError):
            connection.sendall(b"".join(parts))


def replies(random, folder):
    wanted = [("a", 0, 3), ("b", 5, 7)]
    with suppress(ValueError):
        protocol.decode_ranges(mutated(random, protocol.encode_ranges(wanted)))
    with socket.create_server(("127.0.0.1", 0)) as listener, Client(SECRET) as client:
        server = threading.Thread(target=_answer, args=(listener, random, bytes(10)))
        server.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with suppress(fs.ShuffleError):
            assert [len(each.read()) for each in client.ranges(url, wanted)] == [3, 7]
        server.join()
