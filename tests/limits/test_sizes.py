"""What lies within the stated limits works, and what lies past them is refused."""

import os

import numpy as np
import pytest
from programs import run_within

import fastshuffle as fs

GIB = 1 << 30
MAX_PARTITIONS = 1 << 20


def nested(depth, wrap):
    key = 1
    for _ in range(depth):
        key = wrap(key)
    return key


@pytest.mark.parametrize("wrap", [lambda k: (k,), lambda k: [k], lambda k: frozenset([k]), fs.desc])
def test_keys_nest_a_hundred_deep(wrap):
    assert list(fs.sort([nested(100, wrap)])) == [nested(100, wrap)]
    with pytest.raises(fs.RecordError, match="nested more than 100 deep"):
        fs.sort([nested(101, wrap)])


def test_the_last_partition_works_and_one_more_is_refused(tmp_path):
    with fs.Writer(tmp_path / "map", MAX_PARTITIONS) as writer:
        writer.add("key", 1, MAX_PARTITIONS - 1)
    assert list(fs.Reader([writer.output], MAX_PARTITIONS - 1)) == [("key", 1)]
    for call in (
        lambda count: fs.Writer(tmp_path / "other", count),
        lambda count: fs.mapreduce([], partitions=count),
    ):
        with pytest.raises(fs.ConfigError, match=f"from 1 to {MAX_PARTITIONS}"):
            call(MAX_PARTITIONS + 1)


def test_a_record_past_a_gibibyte_is_refused_without_being_copied(tmp_path):
    code = """
        import sys, fastshuffle as fs
        huge = bytes((1 << 30) + 1)  # Its pages are not resident until they are read.
        for raw in (False, True):
            with fs.Writer(f"{sys.argv[1]}/{raw}", raw=raw, memory="1MB") as writer:
                for pair in [(huge, b""), (b"", huge), *[(b"", [huge])] * (not raw)]:
                    try:
                        writer.add(*pair)
                    except fs.RecordError as error:
                        print(error)
                writer.add(b"still", b"works")
            assert writer.output.records == 1
    """
    assert run_within(1, tmp_path, code, tmp_path).count("limit of 1 GiB") == 5


SHARED = """
    import dataclasses, sys, fastshuffle as fs
    @dataclasses.dataclass(frozen=True)
    class Node:
        left: object
        right: object
    def doubled(join):
        whole = 1
        for _ in range(40):
            whole = join(whole)
        return whole
"""


def test_a_key_whose_shared_parts_pass_the_limit_is_refused_early(tmp_path):
    code = """
    joins = [lambda t: (t, t), lambda t: [t, fs.desc(t)], lambda t: Node(t, t)]
    keys = [*map(doubled, joins), ["x" * 1000] * 2_000_000, [[0.5] * 50_000] * 50_000]
    with fs.Writer(f"{sys.argv[1]}/map", memory="1MB") as writer:
        for key in keys:
            try:
                writer.add(key, None)
            except fs.RecordError as error:
                print(error)
        writer.add("still", "works")
    assert list(fs.Reader([writer.output])) == [("still", "works")]
    """
    assert run_within(16, tmp_path, SHARED + code, tmp_path).count("limit of 1 GiB") == 5


def test_a_value_whose_shared_parts_pass_the_limit_keeps_them_shared(tmp_path):
    code = """
    values = [doubled(lambda t: (t, t)), doubled(lambda t: {0: t, 1: t}), ["x" * 10**5] * 10**5]
    for _, (value,) in fs.group(enumerate(values), memory="1MB"):
        print(len(value), value[0] is value[1])
    """
    assert run_within(16, tmp_path, SHARED + code) == "2 True\n2 True\n100000 True\n"


def test_long_keys_and_values_within_the_limit_are_kept_whole():
    long = tuple(str(number) * 100_000 for number in range(10, 40))
    keys = [(fs.desc(long), frozenset([long]), [long], last) for last in (2, 1.0)]
    value = [long, {"again": long}]
    assert list(fs.group((key, value) for key in keys)) == [(key, [value]) for key in keys[::-1]]


@pytest.mark.long
def test_a_record_just_within_the_limit(scratch):
    value = b"x" * (GIB - 16)
    with fs.group([(2, b""), (1, value)], memory="64MB", tmp=scratch) as result:
        assert [values == [value] for _, values in result] == [True, False]


@pytest.mark.long
@pytest.mark.parametrize("memory", ["1GB", "6GB"], ids=["spilled", "in one buffer"])
def test_a_run_and_a_buffer_past_four_gibibytes(tmp_path, scratch, memory):
    count, filling = 45_000, os.urandom(100_000)
    with fs.Writer(tmp_path / "map", 100, memory=memory, tmp=scratch) as writer:
        for number in reversed(range(count)):
            writer.add(number, (number, filling), number % 100)
    try:
        assert writer.output.size_bytes > 4 * GIB
        assert (writer.counters["SPILLS"] == 1) == (memory == "6GB")
        for partition in range(100):
            found = [k for k, v in fs.Reader([writer.output], partition) if v == (k, filling)]
            assert found == list(range(partition, count, 100))
    finally:
        os.remove(writer.output)


@pytest.mark.long
def test_more_records_than_31_bits_count():
    count = (1 << 31) + 5
    with fs.reduce(fs.Columns(np.broadcast_to(np.int8(7), count)), "count") as result:
        assert list(result) == [(7, count)]
        assert result.counters["MAP_OUTPUT_RECORDS"] == count


@pytest.mark.long
@pytest.mark.parametrize("transport", ["auto", "http"])
def test_a_hundred_thousand_partitions(tmp_path, scratch, transport):
    code = """
        import sys, fastshuffle as fs
        fs.mapreduce(
            range(300_000), lambda n: [(n, 1)], "sum", partitions=100_000,
            partitioner=lambda key, count: key % count, output=sys.argv[1] + "/",
            workers=2, memory="64MB", tmp=sys.argv[2], transport=sys.argv[3],
        )
    """
    run_within(64, tmp_path, code, tmp_path / "out", scratch, transport)
    parts = sorted((tmp_path / "out").glob("part-*"))
    assert len(parts) == 100_000
    for number, part in enumerate(parts):
        assert part.read_text() == "".join(f"{n}\t1\n" for n in range(number, 300_000, 100_000))
        part.unlink()
