"""Clusters with TLS, with a store for input and output, and on separate networks."""

import os
import shutil
import socket
import ssl
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import trustme
from cluster_jobs import grouped, listed, on_two_workers, parse, write_lines
from dask_cluster import ENVIRONMENT, WITH_HELPERS, DaskCluster

import fastshuffle as fs

distributed = pytest.importorskip("distributed")
SHAPE = {"split_size": 2000, "partitions": 16}


@pytest.fixture
def lines(tmp_path):
    return write_lines(tmp_path / "lines.txt")


def test_the_shuffle_uses_the_clusters_tls(tmp_path, lines):
    authority, ca, pem = trustme.CA(), str(tmp_path / "ca"), str(tmp_path / "pem")
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("cluster.invalid").private_key_and_cert_chain_pem.write_to_path(pem)
    security = distributed.Security(tls_ca_file=ca, tls_client_cert=pem, require_encryption=True)
    options = ["--protocol=tls", f"--tls-ca-file={ca}", f"--tls-cert={pem}"]
    with DaskCluster(tmp_path, options=options, security=security) as cluster:
        cluster.grow_to(2)
        mapper, settings = on_two_workers(parse, tmp_path), {"client": cluster.client, **SHAPE}
        with fs.mapreduce(fs.read(lines), mapper, **settings) as pairs:
            result = fs.mapreduce(pairs, None, listed, **settings)
        assert sorted(result) == grouped(lines)
        assert result.counters["FAILED_SHUFFLE"] == result.counters["FAILED_ATTEMPTS"] == 0
        assert result.shelf.remote.direct
        urls = {urlsplit(each.url) for each in pairs.history.outcomes}
        assert [url.scheme for url in urls] == ["https", "https"]

        anonymous = ssl.create_default_context(cafile=ca)
        anonymous.check_hostname = False
        with (
            pytest.raises((ssl.SSLError, ConnectionError)),
            socket.create_connection(("127.0.0.1", urls.pop().port)) as plain,
            anonymous.wrap_socket(plain) as connection,
        ):
            connection.sendall(b"POST /v1/ranges HTTP/1.1\r\nHost: x\r\n\r\n")
            if not connection.recv(1):
                raise ConnectionResetError
        result.close()


def test_input_and_output_in_s3(tmp_path, lines, monkeypatch):
    import fsspec.config
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    for name, value in {**ENVIRONMENT, "FSSPEC_S3_ENDPOINT_URL": endpoint}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint})
    try:
        store = s3fs.S3FileSystem()
        store.mkdir("bucket")
        store.put(str(lines), "bucket/in/lines.txt")
        with DaskCluster(tmp_path) as cluster:
            cluster.grow_to(2)
            options = {"client": cluster.client, "split_size": 8000, "partitions": 3}
            for name in ("parts/", "one"):
                options.update(output=f"s3://bucket/out/{name}", output_format="jsonl.gz")
                result = fs.mapreduce(fs.read("s3://bucket/in/"), parse, listed, **options)
                assert sorted(map(tuple, result)) == grouped(lines)
            assert not cluster.scratch_files()
        store.invalidate_cache()
        parts = [f"parts/part-0000{number}.jsonl.gz" for number in range(3)]
        names = ["one", "parts/_SUCCESS", *parts]
        assert store.find("bucket/out") == [f"bucket/out/{name}" for name in names]
    finally:
        s3fs.S3FileSystem.clear_instance_cache()
        server.stop()


def test_workers_that_are_threads_of_the_client(tmp_path, lines):
    import dask

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    place["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"fastshuffle.ports": f"{port}:{port + 50}"}),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, processes=False, local_directory=tmp_path, **place
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        fs.mapreduce(fs.read(lines), parse, listed, client=client, **SHAPE) as result,
    ):
        assert sorted(result) == grouped(lines)
        assert all(port <= urlsplit(each.url).port <= port + 50 for each in result.history.outcomes)


def test_workers_in_network_namespaces_of_their_own(tmp_path):
    """All of it happens inside a new namespace, which has no way out."""
    unshare = ["unshare", "--map-root-user", "--net"]
    probe = "ip link add hub type bridge && ip link add wire type veth peer name port2"
    tools = all(map(shutil.which, ["ip", "unshare", "nsenter"]))
    if not tools or subprocess.run([*unshare, "sh", "-c", probe], capture_output=True).returncode:
        pytest.skip("needs the right to make network namespaces, bridges and veth pairs")
    subprocess.run([*unshare, sys.executable, __file__, tmp_path], env=WITH_HELPERS, check=True)


def run_on_a_bridge(folder):
    bridge = "ip link add hub type bridge; ip addr add 10.0.0.1/24 dev hub; ip link set hub up"
    subprocess.run(["sh", "-ec", f"ip link set lo up; {bridge}"], check=True)
    lines = write_lines(folder / "lines.txt")
    with DaskCluster(folder, host="10.0.0.1") as cluster:
        for n in (2, 3):
            wiring = f"""
                ip link add wire type veth peer name port{n} netns {os.getpid()}
                nsenter --target {os.getpid()} --net ip link set port{n} master hub up
                ip addr add 10.0.0.{n}/24 dev wire; ip link set wire up; ip link set lo up
                exec "$@"
            """
            inside = ["unshare", "--net", "sh", "-ec", wiring, "sh"]
            cluster.start_worker(host=f"10.0.0.{n}", inside=inside)
        cluster.grow_to(2)
        mapper = on_two_workers(parse, folder)
        with fs.mapreduce(fs.read(lines), mapper, listed, client=cluster.client, **SHAPE) as result:
            assert sorted(result) == grouped(lines)
            hosts = {urlsplit(each.url).hostname for each in result.history.outcomes}
            assert hosts == {"10.0.0.2", "10.0.0.3"}
            assert result.counters["FAILED_SHUFFLE"] == 0
        assert not cluster.scratch_files()


if __name__ == "__main__":
    from pathlib import Path

    run_on_a_bridge(Path(sys.argv[1]))
