"""The server and the client together, over real sockets."""

import asyncio
import errno
import io
import os
import random
import socket
import ssl
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import trustme
from faulty_proxy import Fault, FaultyProxy

from fastshuffle.errors import ClosedError, ConfigError, LostOutputError
from fastshuffle.shuffle.client import Client, TransferError
from fastshuffle.shuffle.server import serve

DATA = b"FSHUFFLE" + random.Random(0).randbytes(2 << 20)
WHOLE = ("a", 0, len(DATA))

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    yield
    records = caplog.get_records("call") + caplog.records
    assert not [record for record in records if record.levelname == "ERROR"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a").write_bytes(DATA)
    return tmp_path


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pem")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca")
    for name in ("127.0.0.1", "cluster.invalid"):
        authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(folder / name)
    return folder


@pytest.fixture(params=["http", "https"])
def ends(request, folder, pem):
    secure = request.param == "https"
    with (
        serve(folder, certificate=pem / "127.0.0.1" if secure else None) as server,
        Client(server.secret, ca=pem / "ca" if secure else None) as client,
    ):
        assert server.url.startswith(f"{request.param}://127.0.0.1:")
        yield server, client


@pytest.fixture
def server(folder):
    with serve(folder, secret="secret") as server:
        yield server


@pytest.fixture
def client():
    with Client("secret") as client:
        yield client


def test_any_mix_of_sizes_arrives_in_order(ends):
    server, client = ends
    rng = random.Random(1)
    mixed = [rng.choice([0, 1, 999, 65535, 65536, 300_000]) for _ in range(100)]
    for lengths in ([], [0], mixed, [60_000] * 40, [3] * 2500):
        wanted = [("a", rng.randrange(len(DATA) - n), n) for n in lengths]
        got = [incoming.read() for incoming in client.ranges(server.url, wanted)]
        assert got == [DATA[offset : offset + n] for _, offset, n in wanted]


def test_ways_to_read_a_range(ends):
    server, client = ends
    reply = client.ranges(server.url, [("a", 5, 10), WHOLE, WHOLE, ("a", 0, 8)])
    first, buffer = next(reply), bytearray(6)
    assert (first.readinto(buffer), buffer) == (6, DATA[5:11])
    assert (first.readinto(buffer), buffer[:4]) == (4, DATA[11:15])
    assert first.readinto(buffer) == 0
    next(reply).copy_to(file := io.BytesIO())
    assert file.getvalue() == DATA
    skipped = next(reply)
    assert next(reply).read() == b"FSHUFFLE"
    with pytest.raises(ClosedError):
        skipped.read()
    reply.close()


def test_a_large_range_goes_by_sendfile_and_is_not_copied(server, client, monkeypatch):
    sent, sendfile = [], os.sendfile
    monkeypatch.setattr(os, "sendfile", lambda *args: sent.append(sendfile(*args)) or sent[-1])
    buffer = bytearray(len(DATA))
    tracemalloc.start()
    try:
        for incoming in client.ranges(server.url, [WHOLE]):
            incoming.readinto(buffer)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    client.fetch(server.url, "a", 0, 1)  # The server has now counted its last call.
    assert buffer == DATA
    assert sum(sent) == len(DATA)
    assert peak < len(DATA) / 2


def test_a_lost_range_spares_its_neighbours(ends):
    server, client = ends
    wanted = [("a", 0, 8), ("b", 0, 8), ("a", len(DATA) - 1, 2), WHOLE, ("a", 1 << 70, 1 << 70)]
    got = [each.error or each.read() for each in client.ranges(server.url, wanted)]
    assert (got[0], got[3]) == (b"FSHUFFLE", DATA)
    assert "is missing" in str(got[1]) and got[1].output == "b"
    assert "ends before" in str(got[2]) and "ends before" in str(got[4])
    with pytest.raises(LostOutputError):
        client.fetch(server.url, "b", 0, 0)


def test_a_server_out_of_descriptors_does_not_call_an_output_lost(server, client, monkeypatch):
    def exhausted(*args):
        raise OSError(errno.EMFILE, "Too many open files")

    with monkeypatch.context() as patch, pytest.raises(TransferError, match="503"):
        patch.setattr(os, "open", exhausted)
        client.fetch(server.url, "a", 0, 8)


@pytest.mark.parametrize("change", [os.unlink, lambda path: os.truncate(path, 100)])
def test_a_file_that_changes_during_a_reply_cuts_it_off(ends, folder, change):
    server, client = ends
    (folder / "b").write_bytes(DATA)
    with pytest.raises(TransferError):
        for number, each in enumerate(client.ranges(server.url, [WHOLE] * 30 + [("b", 0, 999)])):
            if number == 0:
                change(folder / "b")
            assert each.read() == DATA


def test_one_connection_is_kept_until_a_reply_is_given_up(server, client):
    with FaultyProxy(server.url) as proxy:
        for wanted in [WHOLE, ("a", 0, 0), ("b", 0, 1), ("a", 0, 8), WHOLE]:
            assert len(list(client.ranges(proxy.url, [wanted] * 2))) == 2
        assert (proxy.connections, len(proxy.requests)) == (1, 5)
        next(client.ranges(proxy.url, [WHOLE] * 30))
        assert client.fetch(proxy.url, *WHOLE) == DATA
        assert proxy.connections == 2


def test_threads_share_a_client(ends):
    server, client = ends
    with ThreadPoolExecutor(12) as pool:
        got = pool.map(lambda n: client.fetch(server.url, "a", n, n * 1000), range(150))
        assert list(got) == [DATA[n : n * 1001] for n in range(150)]


@pytest.mark.parametrize("kind", ["refuse", "stall", "cut"])
def test_a_spoilt_transfer_is_tried_once(server, kind):
    fault = Fault(kind, after=100_000)
    with FaultyProxy(server.url, [fault]) as proxy, Client("secret", timeout=1) as client:
        with pytest.raises(TransferError, match=proxy.url):
            client.fetch(proxy.url, *WHOLE)
        assert (proxy.struck, len(proxy.requests)) == ([fault], 1)
        assert client.fetch(proxy.url, *WHOLE) == DATA


def test_corruption_is_left_to_the_blocks_checksums(server, client):
    with FaultyProxy(server.url, [None, Fault("corrupt", after=2)]) as proxy:
        got = [client.fetch(proxy.url, "a", 0, 4) for _ in range(3)]
    assert got == [b"FSHU", b"FS\xb7U", b"FSHU"]


def test_a_full_disk_is_not_a_transfer_error(server, client):
    class Full(io.RawIOBase):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        for incoming in client.ranges(server.url, [WHOLE]):
            incoming.copy_to(Full())


def test_close_waits_for_no_client_and_leaves_nothing(ends):
    server, client = ends
    stalled = client.ranges(server.url, [WHOLE] * 100)
    next(stalled)
    assert client.fetch(server.url, "a", 0, 8) == b"FSHUFFLE"
    server.close()
    assert "fastshuffle-server" not in [thread.name for thread in threading.enumerate()]
    with pytest.raises(TransferError):
        list(stalled)
    with pytest.raises(TransferError):
        client.fetch(server.url, "a", 0, 8)
    with pytest.raises(ClosedError):
        server.register(".")


def test_close_hangs_up_on_a_connection_that_never_spoke(ends):
    server, client = ends
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), 10) as silent:
        assert client.fetch(server.url, "a", 0, 8) == b"FSHUFFLE"
        server.close()
        assert silent.recv(1) == b""


def test_no_descriptor_outlives_both_ends(folder):
    before = psutil.Process().num_fds()
    with serve(folder) as server, Client(server.secret) as client:
        next(client.ranges(server.url, [WHOLE] * 100))
        assert client.fetch(server.url, *WHOLE) == DATA
    assert psutil.Process().num_fds() <= before


def test_serving_from_a_running_event_loop(folder, client):
    async def worker():
        with serve(folder, secret=b"secret") as server:
            return client.fetch(server.url, "a", 0, 8)

    assert asyncio.run(worker()) == b"FSHUFFLE"


def test_proxies_in_the_environment_are_ignored(server, monkeypatch):
    with FaultyProxy(server.url) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        with Client("secret") as client:
            assert client.fetch(server.url, "a", 0, 8) == b"FSHUFFLE"
        assert proxy.connections == 0


def test_tls_checks_both_certificates(folder, pem):
    own = {"certificate": pem / "127.0.0.1", "ca": pem / "ca"}
    with serve(folder, secret="secret", **own) as server:
        with Client("secret", **own) as client:
            assert client.fetch(server.url, *WHOLE) == DATA
            with pytest.raises(ConfigError, match="must start with https://"):
                client.fetch(server.url.replace("https", "http"), *WHOLE)
        for options in ({}, {"ca": pem / "ca"}, own | {"ca": pem / "other-ca"}):
            with Client("secret", **options) as client, pytest.raises(TransferError):
                client.fetch(server.url, *WHOLE)


def test_a_clusters_contexts_decide_whether_names_are_checked(folder, pem):
    def context(purpose):
        made = ssl.create_default_context(purpose, cafile=pem / "ca")
        made.load_cert_chain(pem / "cluster.invalid")
        made.verify_mode, made.check_hostname = ssl.CERT_REQUIRED, False
        return made

    with serve(folder, secret="secret", ssl_context=context(ssl.Purpose.CLIENT_AUTH)) as server:
        with Client("secret", ssl_context=context(ssl.Purpose.SERVER_AUTH)) as client:
            assert client.fetch(server.url, *WHOLE) == DATA
        strict = Client("secret", certificate=pem / "cluster.invalid", ca=pem / "ca")
        with strict, pytest.raises(TransferError, match="mismatch"):
            strict.fetch(server.url, *WHOLE)


def test_bad_arguments_name_their_cause(folder, client):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, cause in [
            ({"folder": folder / "a"}, "not a folder"),
            ({"secret": ""}, "not empty"),
            ({"host": ""}, "host is empty"),
            ({"port": 70000}, "0 to 65535"),
            ({"port": taken.getsockname()[1]}, "in use"),
            ({"ca": folder / "a"}, "a certificate must come"),
            ({"certificate": folder / "a"}, "cannot load certificate"),
        ]:
            with pytest.raises(ConfigError, match=cause):
                serve(**options)
        with pytest.raises(ConfigError, match="offset >= 0"):
            client.fetch(f"http://127.0.0.1:{taken.getsockname()[1]}", "a", -1, 8)


MANY_MAPS = """
import resource, sys
from concurrent.futures import ThreadPoolExecutor
from fastshuffle.shuffle.client import Client
from fastshuffle.shuffle.server import serve
assert "aiohttp" not in sys.modules
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

def reduce(partition):
    wanted = [(str(n), 8 + partition * 4, 4) for n in range(2000)]
    return [int(incoming.read()) for incoming in client.ranges(server.url, wanted)]

with serve(sys.argv[1]) as server, Client(server.secret) as client, ThreadPoolExecutor(5) as pool:
    assert list(pool.map(reduce, range(5))) == [list(range(p, p + 2000)) for p in range(5)]
"""


def test_many_maps_need_few_open_files(tmp_path):
    for n in range(2000):
        (tmp_path / str(n)).write_bytes(b"FSHUFFLE" + b"".join(b"%4d" % (n + p) for p in range(5)))
    subprocess.run([sys.executable, "-c", MANY_MAPS, tmp_path], check=True)
