"""Who may fetch what, and which replies a client believes."""

import hmac
import http.client
import os
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from faulty_proxy import FaultyProxy

from fastshuffle.errors import LostOutputError
from fastshuffle.shuffle.client import Client, ProofError, TransferError
from fastshuffle.shuffle.server import serve

SECRET = "open sesame"
OUTPUT = b"FSHUFFLE private"
REQUEST = b'[["a",0,16]]'
TOO_MANY = b"[" + b'["a",0,1],' * 1024 + b'["a",0,1]]'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job" / "a").write_bytes(OUTPUT)
    return tmp_path / "job"


@pytest.fixture
def server(folder):
    with serve(folder, secret=SECRET) as server:
        yield server


def fetch(url, name="a", secret=SECRET):
    with Client(secret) as client:
        return client.fetch(url, name, 0, len(OUTPUT))


def sign(message):
    return hmac.new(SECRET.encode(), message, "sha256").hexdigest()


def signed(body):
    """The headers of a request, made from docs/protocol.md alone."""
    return {
        "Fastshuffle-Job": sign(b"job"),
        "Fastshuffle-Nonce": "1234",
        "Fastshuffle-Proof": sign(b"request\n1234\n" + body),
    }


def send(url, body, headers, method="POST", path="/v1/ranges"):
    with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, dict(response.headers), response.read()


@contextmanager
def impostor(make_reply):
    """Serve whatever `make_reply(body, headers)` returns."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = self.rfile.read(int(self.headers["Content-Length"]))
            status, headers, body = make_reply(request, dict(self.headers))
            self.send_response_only(status)
            for header in (headers | {"Content-Length": len(body)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_the_documented_protocol(server):
    request = b'[["a",9,7],["b",0,1],["a",9,8],["a",0,2]]'
    status, headers, body = send(server.url, request, signed(request))
    assert (status, headers["Fastshuffle-Statuses"], body) == (200, "FMSF", b"privateFS")
    proof = signed(request)["Fastshuffle-Proof"]
    assert headers["Fastshuffle-Proof"] == sign(f"reply\n{proof}\nFMSF".encode())


def test_the_secret_stays_off_the_wire_and_requests_differ(server):
    with FaultyProxy(server.url) as proxy:
        assert fetch(proxy.url) == fetch(proxy.url) == OUTPUT
    assert proxy.requests[0] != proxy.requests[1]
    assert SECRET.encode() not in b"".join(proxy.requests)


def test_a_secret_opens_only_its_own_folders(server, folder, tmp_path):
    (tmp_path / "b").write_bytes(OUTPUT)
    with pytest.raises(ProofError):
        fetch(server.url, "b", "other")
    server.register(tmp_path, "other")
    assert fetch(server.url, "b", "other") == OUTPUT
    for name, secret in [("a", "other"), ("b", SECRET)]:
        with pytest.raises(LostOutputError):
            fetch(server.url, name, secret)

    server.register(tmp_path)
    assert fetch(server.url, "a") == fetch(server.url, "b") == OUTPUT
    with pytest.raises(ProofError):
        fetch(server.url, "b", "other")

    server.unregister(folder)
    with pytest.raises(LostOutputError):
        fetch(server.url, "a")
    server.unregister(tmp_path)
    with pytest.raises(ProofError):
        fetch(server.url, "b")


def test_only_finished_outputs_in_the_folder_are_served(server, folder, tmp_path):
    (folder / "inner").mkdir()
    for path in (tmp_path / "outside", folder / "inner/a", folder / "a.partial", folder / "é 1"):
        path.write_bytes(OUTPUT)
    (folder / "notes").write_bytes(b"not a map output at all")
    (folder / "link").symlink_to(tmp_path / "outside")
    os.mkfifo(folder / "pipe")
    names = ["../outside", str(tmp_path / "outside"), "inner/a", "inner", "a.partial", "notes"]
    names += ["link", "pipe", "", ".", "..", "./a", "a\0", "\ud800", "x" * 5000, "..%2foutside"]
    for name in names:
        with pytest.raises(LostOutputError, match="is missing"):
            fetch(server.url, name)
    assert fetch(server.url, "é 1") == OUTPUT


@pytest.mark.parametrize(
    "headers",
    [
        {},
        signed(b'[["a",0,1]]'),
        signed(REQUEST) | {"Fastshuffle-Nonce": "5678"},
        signed(REQUEST) | {"Fastshuffle-Proof": ""},
        signed(REQUEST) | {"Fastshuffle-Proof": "é"},
    ],
)
def test_an_unproven_request_gets_nothing(server, headers):
    status, reply_headers, body = send(server.url, REQUEST, headers)
    assert status == 403
    assert b"private" not in body and "Fastshuffle-Proof" not in reply_headers


@pytest.mark.parametrize(
    "body",
    [b"", b"\xff", b"{}", b"[1]", b'[["a",-1,1]]', b'[["a",0,1.5]]', b"[" * 9999, TOO_MANY],
    ids=range(8),
)
def test_a_malformed_request_is_refused(server, body):
    assert send(server.url, body, signed(body))[0] == 400


def test_a_huge_request_is_refused_unread(server):
    assert send(server.url, b"", signed(b"") | {"Content-Length": str(1 << 30)})[0] == 413


def test_files_have_no_urls(server):
    assert send(server.url, None, signed(b""), "GET", "/a")[0] == 404


def test_forged_replies_are_not_believed(server):
    with impostor(lambda body, headers: send(server.url, body, headers)) as url:
        assert fetch(url) == OUTPUT  # So the failures below come from the forgery alone.
    recorded = send(server.url, REQUEST, signed(REQUEST))
    found = {"Fastshuffle-Statuses": "F"}
    for name, forge in [
        ("a", lambda body, headers: (200, found, OUTPUT)),
        ("a", lambda body, headers: (200, headers | found, OUTPUT)),
        ("a", lambda body, headers: recorded),
        ("b", lambda body, headers: (200, send(server.url, body, headers)[1] | found, OUTPUT)),
    ]:
        with impostor(forge) as url, pytest.raises(ProofError), Client(SECRET) as client:
            next(client.ranges(url, [(name, 0, 16)]))


def test_redirects_are_not_followed(server):
    redirect = (307, {"Location": f"{server.url}/v1/ranges"}, b"")
    with impostor(lambda *request: redirect) as url, pytest.raises(TransferError, match="307"):
        fetch(url)
