"""`Writer` and `Reader`, as an engine uses them."""

import os
import pickle
import random
from collections import Counter
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path

import pytest
from programs import run_code

import fastshuffle as fs

RNG = random.Random(0)
PAIRS = [(f"key {RNG.randrange(150)}", RNG.randrange(-999, 999)) for _ in range(3000)]
BUFFERS = pytest.mark.parametrize("sort_buffer", ["2KB", "1MB"], ids=["spills", "fits"])
by_key = partial(sorted, key=itemgetter(0))


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "outputs").mkdir()
    return folder


@pytest.fixture
def write(folder, scratch):
    def write(pairs, partitions=1, **options):
        path = folder / f"map-{len(os.listdir(folder))}"
        with fs.Writer(path, partitions, tmp=scratch, **options) as writer:
            writer.extend(pairs)
        return writer.output

    return write


@pytest.fixture
def read(scratch):
    def read(outputs, partition=0, groups=False, **options):
        with fs.Reader(outputs, partition, tmp=scratch, **options) as reader:
            return list(reader.groups() if groups else reader)

    return read


def grouped(pairs):
    groups = {}
    for key, value in by_key(pairs):
        groups.setdefault(key, []).append(value)
    return list(groups.items())


@BUFFERS
@pytest.mark.parametrize("codec", ["none", "lz4", "zstd"])
def test_each_key_is_in_one_partition_with_its_values_in_order(write, read, sort_buffer, codec):
    settings = {"sort_buffer": sort_buffer, "codec": codec, "merge_factor": 3}
    outputs = [write(PAIRS[at : at + 600], 7, **settings) for at in range(0, 3000, 600)]
    parts = [read(outputs, number, groups=True, merge_factor=2) for number in range(7)]

    assert all(part and part == by_key(part) for part in parts)
    assert by_key(group for part in parts for group in part) == grouped(PAIRS)


def test_the_hash_partitioner_is_even_and_never_changes(write, read):
    output = write(((number, None) for number in range(0, 64_000, 8)), 8)
    assert all(900 < len(read([output], number)) < 1100 for number in range(8))
    output = write([(key, None) for key in (None, 1, "a", b"b", (1, "x" * 40))], 4)
    parts = [[key for key, _ in read([output], number)] for number in range(4)]
    assert parts == [["a", b"b"], [None, (1, "x" * 40)], [], [1]]


@BUFFERS
@pytest.mark.parametrize("reader_combines", [False, True])
@pytest.mark.parametrize("combiner", ["sum", lambda key, values: [(key, sum(values))]])
def test_a_combiner_shrinks_an_output(write, read, sort_buffer, combiner, reader_combines):
    output = write(PAIRS, combiner=combiner, sort_buffer=sort_buffer)
    totals = [(key, sum(values)) for key, values in grouped(PAIRS)]
    assert output.records == len(totals)

    outputs = [output, write(PAIRS, combiner=combiner)]
    found = read(outputs, groups=True, combiner=combiner if reader_combines else None)
    assert found == [(key, [2 * n] if reader_combines else [n, n]) for key, n in totals]


@pytest.mark.parametrize("written_with", [None, "min"])
def test_a_reader_may_combine_what_its_writers_did_not(write, read, written_with):
    outputs = [write(PAIRS[:1000], combiner=written_with), write(PAIRS[1000:])]
    assert read(outputs, combiner="min") == [(key, min(each)) for key, each in grouped(PAIRS)]


@pytest.mark.parametrize(("min_spills", "again"), [(3, True), (1000, False)])
def test_the_final_merge_combines_from_enough_spills_on(write, min_spills, again):
    output = write(
        PAIRS,
        combiner=lambda key, values: [(key, sum(values))],
        sort_buffer="8KB",
        min_spills_for_combine=min_spills,
    )
    assert output.records < len(PAIRS)
    assert (output.records == len(dict(PAIRS))) == again


@BUFFERS
def test_order_sorts_values_across_outputs_and_is_stable(write, read, sort_buffer):
    halves = PAIRS[:1500], PAIRS[1500:]
    outputs = [write(half, order=lambda n: n % 10, sort_buffer=sort_buffer) for half in halves]
    assert read(outputs, groups=True) == grouped(sorted(PAIRS, key=lambda pair: pair[1] % 10))


def test_order_keeps_keys_apart_that_start_alike(write, read):
    keys = [3, 3.5, *("k" * size for size in range(250, 260)), (3,), (3, 3)]
    output = write([(key, {"at": at}) for at in (3.5, 3, None) for key in keys], order="at")
    assert read([output], groups=True) == [
        (key, [{"at": None}, {"at": 3}, {"at": 3.5}]) for key in keys
    ]


@BUFFERS
@pytest.mark.parametrize("combiner", [None, "sum"])
def test_add_may_overrule_the_partitioner(folder, scratch, read, sort_buffer, combiner):
    options = {"combiner": combiner, "sort_buffer": sort_buffer, "tmp": scratch}
    with fs.Writer(folder / "map", 4, partitioner=lambda key, n: key % n, **options) as writer:
        for number in range(900):
            writer.add(number % 3, 1)
            writer.add(number % 3, 1, partition=3)
    parts = [read([writer.output], number, combiner="sum") for number in range(4)]
    assert parts == [[(0, 300)], [(1, 300)], [(2, 300)], [(0, 300), (1, 300), (2, 300)]]


@BUFFERS
def test_raw_bytes_are_taken_as_they_are(write, read, sort_buffer):
    pairs = [(b"\0" * (n % 4), bytes([n % 256]) * (n % 3)) for n in range(2000)]
    output = write(pairs, raw=True, sort_buffer=sort_buffer)
    assert read([output]) == by_key(pairs)
    assert read([output], groups=True, raw=True) == grouped(pairs)
    assert read([output], combiner="first") == [(key, each[0]) for key, each in grouped(pairs)]
    assert read([write([(bytearray(b"k"), memoryview(b"v"))], raw=True)]) == [(b"k", b"v")]


@pytest.mark.parametrize("combiner", [None, "last", lambda key, values: [(key, values[-1])]])
def test_records_larger_than_the_buffer_keep_their_place(write, read, combiner):
    big = "x" * 300_000
    pairs = [("a", 1), ("a", big), ("a", 2), (big, 3), ("z", 4), (big, big), ("z", big)] * 2
    expected = sorted(dict(pairs).items()) if combiner else by_key(pairs)
    assert read([write(pairs, sort_buffer="1KB", combiner=combiner)], combiner=combiner) == expected


def test_empty_outputs_and_partitions_cost_next_to_nothing(write, read):
    empty, sparse = write([], 1 << 20), write([(5, 5)], 1 << 20, partitioner=lambda key, _: key)
    assert max(empty.size_bytes, sparse.size_bytes) < 500
    assert [read([empty, sparse], number) for number in (0, 5, 2**20 - 1)] == [[], [(5, 5)], []]
    assert read([]) == []


def test_handles_and_paths_name_the_same_output_which_counts_once(write, read):
    first, second = write([("k", 1)]), write([("k", 2)])
    pickled = pickle.dumps(first)
    assert len(pickled) < 1000
    outputs = [second.path, pickle.loads(pickled), Path(first.path), second]
    assert read(iter(outputs)) == [("k", 2), ("k", 1)]


@pytest.mark.parametrize("name_of", [lambda output: output, str], ids=["handles", "names"])
def test_an_engine_fetches_for_itself(write, read, name_of):
    outputs = [write(PAIRS[:1500], 2), write(PAIRS[1500:], 2, codec="zstd")]
    expected = read(outputs, 1)
    store = {name_of(output): Path(output).read_bytes() for output in outputs}
    for output in outputs:
        os.unlink(output)

    def fetch(output, offset, length):
        return store[output][offset : offset + length]

    assert read(list(store), 1, fetch=fetch) == expected


def test_a_reader_can_be_read_again_until_it_is_closed(write):
    with fs.Reader([write(PAIRS)]) as reader:
        assert list(zip(reader, reader, strict=True)) == [(each, each) for each in by_key(PAIRS)]
        assert list(reader.groups()) == grouped(PAIRS)
    with pytest.raises(fs.ClosedError):
        list(reader)


@pytest.mark.parametrize("harm", ["remove", "cut", "flip", "replace"])
def test_a_lost_output_raises_with_its_handle(write, read, harm):
    sound, harmed = write(PAIRS), write(PAIRS)
    data = Path(harmed).read_bytes()
    os.unlink(harmed)
    left = {"cut": data[:-1], "flip": data[:99] + bytes([data[99] ^ 1]) + data[100:]}
    if harm != "remove":
        Path(harmed).write_bytes(left.get(harm) or Path(sound).read_bytes())
    with pytest.raises(fs.LostOutputError, match=harmed.name) as raised:
        read([sound, harmed])
    assert raised.value.output == harmed


def test_classes_from_a_function_body_come_back_as_themselves(write, read):
    @dataclass(frozen=True)
    class Local:
        number: int

    assert read([write([(Local(1), Local(2))]).path]) == [(Local(1), Local(2))]


def test_classes_from_another_programs_main_travel_in_the_output(folder, read):
    code = """
        import collections, dataclasses, enum, sys, fastshuffle as fs
        Row = collections.namedtuple("Row", "n")
        Side = enum.Enum("Side", "LEFT")
        @dataclasses.dataclass
        class Box:
            row: Row
            def doubled(self): return 2 * self.row.n
        with fs.Writer(sys.argv[1]) as writer:
            writer.add(Side.LEFT, (Box(Row(4)), Row(5)))
    """
    run_code(code, folder / "map")
    ((side, (box, row)),) = read([folder / "map"])
    assert (side.name, box.doubled(), row.n) == ("LEFT", 8, 5)


@BUFFERS
def test_the_file_appears_only_after_a_clean_exit(folder, scratch, sort_buffer):
    with fs.Writer(folder / "map", sort_buffer=sort_buffer, tmp=scratch) as writer:
        writer.extend(PAIRS)
        assert not os.listdir(folder)
        with pytest.raises(fs.ClosedError):
            _ = writer.output
    assert os.listdir(folder) == ["map"]
    assert writer.counters["MAP_OUTPUT_RECORDS"] == len(PAIRS)
    with pytest.raises(fs.ClosedError):
        writer.add("late", 1)


@BUFFERS
@pytest.mark.parametrize("end", ["raise", "abort", "drop", "failing combiner"])
def test_a_writer_that_does_not_finish_leaves_nothing(folder, scratch, sort_buffer, end):
    ended = []
    options = {"sort_buffer": sort_buffer, "tmp": scratch}
    writer = fs.Writer(folder / "map", combiner=lambda k, _: [(k, 1 / (not ended))], **options)
    writer.extend(PAIRS)
    ended.append(True)
    if end == "drop":
        del writer
    elif end == "abort":
        writer.abort()
    else:
        with pytest.raises(ZeroDivisionError), writer:
            if end == "raise":
                raise ZeroDivisionError
    assert not os.listdir(folder)
    assert not os.listdir(scratch)


def test_a_writer_that_lost_records_cannot_finish(folder, scratch):
    writer = fs.Writer(folder / "map", combiner=lambda *_: 1 / 0, sort_buffer="1KB", tmp=scratch)
    with pytest.raises(ZeroDivisionError):
        writer.extend(PAIRS)
    with pytest.raises(fs.ClosedError):
        writer.close()
    assert not os.listdir(folder)


def test_a_refused_record_harms_no_other(folder, read):
    with fs.Writer(folder / "map") as writer:
        writer.add("a", 1)
        for arguments in [(("b", {}), 1), ("b", [1, (n for n in ())]), ("b", 1, 1), ("b", 1, -1)]:
            with pytest.raises((TypeError, fs.RecordError)):
                writer.add(*arguments)
        with pytest.raises(TypeError, match="items"):
            writer.extend(Counter([("b", 1)]))
        writer.add("c", 2)
    assert read([writer.output]) == [("a", 1), ("c", 2)]


def test_an_existing_file_is_replaced_only_on_request(write, read):
    path = write([("old", 1)]).path
    with pytest.raises(FileExistsError):
        fs.Writer(path)
    with fs.Writer(path, overwrite=True) as writer:
        writer.add("new", 2)
        assert read([path]) == [("old", 1)]
    assert read([path]) == [("new", 2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partitions": 0}, "partitions"),
        ({"partitioner": 3}, "partitioner"),
        ({"combiner": "count"}, "reducer"),
        ({"combiner": "sum", "order": abs}, "order"),
        ({"raw": True, "combiner": "sum"}, "raw"),
        ({"raw": True, "order": len}, "raw"),
        ({"sort_bufer": 1}, "sort_buffer"),
    ],
)
def test_a_writer_refuses_bad_arguments(write, options, message):
    with pytest.raises(fs.ConfigError, match=message):
        write([], **options)


def test_a_reader_refuses_bad_arguments(write, read):
    plain, raw, wide, ordered = write([]), write([], raw=True), write([], 2), write([], order=abs)
    for other in (raw, wide, ordered):
        with pytest.raises(fs.ConfigError, match="not of one shuffle"):
            read([plain, other])
    for output, options, message in [
        (wide, {"partition": 2}, "from 0 to 1"),
        (plain, {"raw": True}, "raw=False"),
        (raw, {"combiner": "max"}, "raw"),
        (ordered, {"combiner": "sum"}, "order"),
    ]:
        with pytest.raises(fs.ConfigError, match=message):
            read([output], **options)
    with pytest.raises(TypeError, match="list"):
        read(plain)
