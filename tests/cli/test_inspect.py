"""`fastshuffle inspect`."""

import os
from argparse import Namespace

import pytest

import fastshuffle as fs
from fastshuffle.cli import inspect


@pytest.fixture
def inspected(capsys):
    def run(*files, quiet=False):
        status = inspect.run(Namespace(files=list(map(str, files)), quiet=quiet))
        return status, *capsys.readouterr()

    return run


def rows(listing):
    return [line.replace(",", "").split()[:3] for line in listing.splitlines()[2:-1]]


@pytest.mark.parametrize("codec", ["none", "zstd"])
@pytest.mark.parametrize("partitions", [1, 1000])
def test_lists_the_partitions_that_have_records(tmp_path, inspected, codec, partitions):
    with fs.Writer(tmp_path / "map", partitions, codec=codec) as writer:
        for n in range(30_000):
            writer.add(n % 100, "value" * 4, partition=(n % 100 >= 10) * (partitions - 1))
    status, listing, _ = inspected(tmp_path / "map")
    split = [["0", "3000", "10"], ["999", "27000", "90"]]
    assert rows(listing)[:-1] == (split if partitions > 1 else [["0", "30000", "100"]])
    assert (status, rows(listing)[-1]) == (0, ["all", "30000", "100"])


def test_an_empty_output(tmp_path, inspected):
    fs.Writer(tmp_path / "map", 4).close()
    status, listing, _ = inspected(tmp_path / "map")
    assert (status, rows(listing)) == (0, [["all", "0", "0"]])


def test_nothing_is_unpickled(tmp_path, inspected):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    with fs.Writer(tmp_path / "map") as writer:
        writer.add("key", Trap())
    assert inspected(tmp_path / "map")[0] == 0
    assert not (tmp_path / "sprung").exists()
    with fs.Reader([writer.output]) as reader:
        list(reader)
    assert (tmp_path / "sprung").exists()


def test_every_changed_missing_or_added_byte_is_found(tmp_path, inspected):
    with fs.Writer(tmp_path / "map", 3) as writer:
        writer.extend((n, str(n)) for n in range(12))
    data = (tmp_path / "map").read_bytes()
    flipped = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(len(data))]
    for damaged in [*flipped, *(data[:end] for end in range(len(data))), data + b"\0"]:
        (tmp_path / "bad").write_bytes(damaged)
        status, listing, error = inspected(tmp_path / "bad")
        assert (status, "verified" in listing) == (1, False)
        assert "bad is lost or damaged" in error


def test_goes_on_after_a_bad_file(tmp_path, inspected):
    fs.Writer(tmp_path / "map").close()
    status, listing, error = inspected(tmp_path / "absent", tmp_path, tmp_path / "map")
    assert (status, len(error.splitlines())) == (1, 2)
    assert "verified" in listing
    assert inspected(tmp_path / "map", quiet=True) == (0, "", "")
