import gzip
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastshuffle.errors import InputError, MissingInputError
from fastshuffle.io.source import read


def test_a_web_server_without_range_requests(tmp_path, save, through_splits):
    content = b"n,m\n" + b"1,2\n" * 50_000
    save("a.csv", content)
    save("a.csv.gz", gzip.compress(content))
    pq.write_table(pa.table({"n": ["1"] * 50_000, "m": ["2"] * 50_000}), tmp_path / "a.parquet")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            root = f"http://127.0.0.1:{server.server_port}"
            for name in "a.csv", "a.csv.gz?token=a.b", "a.parquet":
                rows = through_splits(read(f"{root}/{name}"), 1000)
                assert rows == [{"n": "1", "m": "2"}] * 50_000
            with pytest.raises(MissingInputError, match="absent"):
                read(f"{root}/absent")
        finally:
            server.shutdown()


def test_files_inside_an_archive(tmp_path, through_splits):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("b.csv", "n\n2\n3\n")
        archive.writestr("a.csv", "n\n1\n")
    files = read(f"zip://*.csv::{tmp_path}/all.zip")
    assert through_splits(files, 2) == [{"n": "1"}, {"n": "2"}, {"n": "3"}]


def test_an_unknown_protocol_is_named():
    with pytest.raises(InputError, match="nowhere"):
        read("nowhere://a/b")
