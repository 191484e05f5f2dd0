"""Every byte of a stored run matters, or else makes no difference."""

import os

import pytest

import fastshuffle as fs

PAIRS = [(n % 7, f"value {n}") for n in range(20)]


def harmed(data):
    for at, byte in enumerate(data):
        yield data[:at] + bytes([byte ^ 1 << at % 8]) + data[at + 1 :]
        yield data[:at]


@pytest.mark.parametrize(("codec", "by"), [("none", "path"), ("lz4", "handle")])
def test_a_reader_notices_any_flipped_bit_or_cut(tmp_path, codec, by):
    path = tmp_path / "map"
    with fs.Writer(path, 2, codec=codec) as writer:
        writer.extend(PAIRS)
    output = writer.output if by == "handle" else path
    for data in harmed(path.read_bytes()):
        path.write_bytes(data)
        with pytest.raises(fs.LostOutputError) as caught:
            for partition in range(2):
                list(fs.Reader([output], partition))
        assert os.fspath(caught.value.output) == str(path)


def test_a_job_makes_a_map_output_again_whichever_byte_is_harmed(tmp_path, scratch):
    (tmp_path / "input").write_text("a\nb\n")
    sizes, reruns = [], 0

    def mapper(line):
        if line == "b" and not fs.task().attempt:
            (first,) = scratch.glob("*/map-*")
            versions = list(harmed(first.read_bytes()))
            sizes.append(len(versions))
            first.write_bytes(versions[len(sizes) - 1])
        return [(line, 1)]

    while not sizes or len(sizes) < sizes[0]:
        source = fs.read(tmp_path / "input")
        with fs.mapreduce(source, mapper, "sum", split_size=2, workers=0, tmp=scratch) as result:
            assert list(result) == [("a", 1), ("b", 1)]
            reruns += result.counters["RERUN_MAPS"]
    assert reruns > 40  # A job has the header and the summary in memory, and never reads them.


def test_an_iterator_that_met_damage_does_not_seem_to_end(scratch):
    with fs.sort(map(str, range(20_000)), sort_buffer="200KB", tmp=scratch) as result:
        os.truncate(next(scratch.glob("*/spill-*")), 100)
        records = iter(result)
        with pytest.raises(fs.LostOutputError):
            list(records)
        with pytest.raises(fs.ClosedError, match="earlier error"):
            next(records)
