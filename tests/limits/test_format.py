"""Map outputs of format version 1 stay readable, and are laid out as docs/format.md says."""

import re
from itertools import accumulate
from pathlib import Path

import pytest
from format_samples import CODECS, SAMPLES, write
from run_format import HEADER, MARK, SUMMARY, Run, records_in, varint

import fastshuffle as fs

KEPT = Path(__file__).parent / "version1"
DOCUMENT = (Path(__file__).parents[2] / "docs/format.md").read_text()
# Where the first release put the keys 0 to 11 of 70 partitions.
PLACES = [4, 54, 11, 31, 63, 34, 55, 34, 16, 36, 42, 53]


def parsed(name):
    return Run.parse((KEPT / name).read_bytes())


def records(name):
    return [record for block in parsed(name).blocks for record in records_in(block.stored)]


def pairs_in(path, partition=0, **options):
    with fs.Reader([path], partition, **options) as reader:
        return list(reader)


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "partitions"])
def test_a_kept_output_reads_as_it_was_written(name):
    assert repr(pairs_in(KEPT / name)) == repr(SAMPLES[name][2])


def test_keys_stay_in_their_partitions(tmp_path):
    write("partitions", tmp_path / "new")
    for pair, partition in zip(SAMPLES["partitions"][2], PLACES, strict=True):
        assert pair in pairs_in(KEPT / "partitions", partition)
        assert pair in pairs_in(tmp_path / "new", partition)


def test_a_kept_class_needs_no_import():
    with fs.Reader([KEPT / "classes"]) as reader:
        [(_, value)] = reader
    assert (type(value).__name__, value.length, value.unit) == ("Local", 3, "metres")


@pytest.mark.parametrize("name", ["keys", "order"])
def test_old_and_new_keys_group_together(tmp_path, name):
    write(name, tmp_path / "new")
    with fs.Reader([KEPT / name], 0) as old, fs.Reader([KEPT / name, tmp_path / "new"]) as both:
        sizes = [2 * len(values) for _, values in old.groups()]
        assert [len(values) for _, values in both.groups()] == sizes


@pytest.mark.parametrize("name", [*SAMPLES, "classes"])
def test_the_documented_layout_gives_the_same_bytes(name):
    run = parsed(name)
    assert bytes(run) == (KEPT / name).read_bytes()
    _, _, raw, suffixed, end, count, _, _, largest, _, _ = SUMMARY.unpack(run.facts + bytes(4))
    offsets = list(accumulate(map(len, map(bytes, run.blocks)), initial=HEADER.size))
    assert (raw, suffixed, end) == (name.startswith("raw"), name == "order", offsets[-1])
    assert count == sum(block.records for block in run.blocks)
    assert largest == max(block.raw_bytes for block in run.blocks)
    assert bool(run.classes) == (name == "classes")


def test_marks_say_what_comes_before_each_partition():
    run = parsed("partitions")
    expected, before = [], (HEADER.size, 0, 0, 0)
    for block in run.blocks:
        expected.append((block.partition, 0, *before))
        keys, values = (b"".join(each) for each in zip(*records_in(block.stored), strict=True))
        sizes = len(bytes(block)), block.records, len(keys), len(values)
        before = tuple(map(sum, zip(before, sizes, strict=True)))
    assert list(MARK.iter_unpack(b"".join(run.pages))) == expected


def test_codecs_have_their_documented_numbers():
    for number, codec in enumerate(CODECS):
        assert parsed(f"raw-{codec}").blocks[0].codec == number
        assert f"{number} `{codec}`" in DOCUMENT


def documented_tags(heading):
    section = DOCUMENT.split(f"## {heading}")[1].split("\n## ")[0]
    tags = set()
    for cell in re.findall(r"^\| ([0-9A-F]{2}[^|]*) \|", section, re.MULTILINE):
        numbers = [int(word, 16) for word in re.findall(r"[0-9A-F]{2}", cell)]
        tags.update(range(min(numbers), max(numbers) + 1) if " to " in cell else numbers)
    return tags


def test_the_kept_outputs_hold_every_documented_tag():
    assert {key[0] for key, _ in records("keys")} == documented_tags("Keys")
    names = "keys", "values", "objects", "atoms", "sum", "min"
    values = [value for name in names for _, value in records(name)]
    [(_, times)] = records("columns")
    first = varint(times, 1)[1]
    tags = {value[0] for value in values} | {times[first], times[first + 2 + times[first + 1]]}
    only_in_jobs = {0x1B, 0x1D}
    expected = {tag for tag in documented_tags("Values") if tag <= 0x80} - only_in_jobs
    assert {min(tag, 0x80) for tag in tags} == expected
