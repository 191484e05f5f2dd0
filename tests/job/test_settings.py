"""Each setting shows in the counters and leaves the result alone, under each of its names."""

import os
import random
from collections import defaultdict

import pytest

import fastshuffle as fs
from fastshuffle.hadoop_names import PROPERTIES

KIB = 1 << 10
BASE = {"workers": 0, "partitions": 1, "memory": "8MB", "split_size": 32 * KIB}
SPILLING = {"sort_buffer": 16 * KIB, "split_size": "1MB"}
HTTP = {"transport": "http"}
TIGHT = {**HTTP, "memory": "2MB", "split_size": 4 * KIB}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Give a function that runs one job with some settings, checks it, and returns its counters."""
    rng = random.Random(2)
    path = tmp_path_factory.mktemp("input") / "lines.txt"
    pairs = [(f"key{rng.randrange(50)}", f"{number:07},") for number in range(20_000)]
    path.write_text("".join(f"{key} {value}\n" for key, value in pairs))
    expected = defaultdict(str)
    for key, value in pairs:
        expected[key] += value

    def joined(key, values):  # It would show any change in the order of values.
        yield key, "".join(values)

    def run(mapper=lambda line: [line.split()], **options):
        with fs.mapreduce(fs.read(path), mapper, joined, **options) as result:
            assert list(result) == sorted(expected.items())
            return result.counters

    run.combiner = joined
    return run


# The setting, its value, the other settings, and the counter that it raises (+) or lowers (-).
EFFECTS = [
    ("sort_buffer", 64 * KIB, {"split_size": "1MB"}, "+SPILLS"),
    ("record_percent", 0.02, SPILLING, "+SPILLS"),
    ("spill_percent", 0.25, SPILLING, "+SPILLS"),
    ("merge_factor", 3, SPILLING, "+MERGE_PASSES"),
    ("merge_factor", 3, {**HTTP, "shuffle_buffer_percent": 0}, "+DISK_TO_DISK_MERGES"),
    ("min_spills_for_combine", 1000, {**SPILLING, "combines": True}, "-COMBINE_INPUT_RECORDS"),
    ("split_size", 8 * KIB, {}, "+MAP_TASKS"),
    ("parallel_copies", 2, HTTP, "-PEAK_PARALLEL_COPIES"),
    ("shuffle_buffer_percent", 0.001, HTTP, "+SEGMENTS_FETCHED_TO_DISK"),
    ("shuffle_buffer_percent", 0.03, {**HTTP, "split_size": 4 * KIB}, "+MEMORY_TO_DISK_MERGES"),
    ("merge_percent", 0.02, HTTP, "+MEMORY_TO_DISK_MERGES"),
    ("reduce_buffer_percent", 0.0, HTTP, "+SPILLED_RECORDS"),
    ("memory_merge", True, {**HTTP, "merge_factor": 3}, "+MEMORY_TO_MEMORY_MERGES"),
    ("slowstart", 1.0, {**HTTP, "workers": 2}, "-EARLY_REDUCES"),
    ("transport", "http", {}, "+PEAK_PARALLEL_COPIES"),
    ("memory", "1MB", {**TIGHT, "memory": "64MB"}, "+MEMORY_TO_DISK_MERGES"),
]
HADOOP = {
    "sort_buffer": ["io.sort.mb", "mapreduce.task.io.sort.mb"],
    "record_percent": ["io.sort.record.percent"],
    "spill_percent": ["io.sort.spill.percent", "mapreduce.map.sort.spill.percent"],
    "merge_factor": ["io.sort.factor", "mapreduce.task.io.sort.factor"],
    "min_spills_for_combine": ["min.num.spills.for.combine", "mapreduce.map.combine.minspills"],
    "split_size": [
        "mapred.min.split.size",
        "mapred.max.split.size",
        "mapreduce.input.fileinputformat.split.minsize",
        "mapreduce.input.fileinputformat.split.maxsize",
    ],
    "parallel_copies": ["mapred.reduce.parallel.copies", "mapreduce.reduce.shuffle.parallelcopies"],
    "shuffle_buffer_percent": [
        "mapred.job.shuffle.input.buffer.percent",
        "mapreduce.reduce.shuffle.input.buffer.percent",
    ],
    "merge_percent": ["mapred.job.shuffle.merge.percent", "mapreduce.reduce.shuffle.merge.percent"],
    "reduce_buffer_percent": [
        "mapred.job.reduce.input.buffer.percent",
        "mapreduce.reduce.input.buffer.percent",
    ],
    "memory_merge": ["mapreduce.reduce.merge.memtomem.enabled"],
    "slowstart": [
        "mapred.reduce.slowstart.completed.maps",
        "mapreduce.job.reduce.slowstart.completedmaps",
    ],
    "copy_backoff": ["mapred.reduce.copy.backoff"],
    "max_attempts": [
        "mapred.map.max.attempts",
        "mapred.reduce.max.attempts",
        "mapreduce.map.maxattempts",
        "mapreduce.reduce.maxattempts",
    ],
    "tmp": ["mapred.local.dir", "mapreduce.cluster.local.dir"],
}
COMPRESSION = [
    ("mapred.compress.map.output", "mapred.map.output.compression.codec"),
    ("mapreduce.map.output.compress", "mapreduce.map.output.compress.codec"),
]


def config_with(name, value, **others):
    """Return the Config, having checked that every Hadoop name gives the same one."""
    config = fs.Config(**{**others, name: value})
    others.pop(name, None)
    text = str(value / (1 << 20) if name == "sort_buffer" else value)
    for hadoop_name in HADOOP.get(name, ()):
        assert fs.Config.from_hadoop({hadoop_name: text}, **others) == config
    return config


@pytest.mark.parametrize(("name", "value", "others", "effect"), EFFECTS)
def test_effect(job, scratch, name, value, others, effect):
    settings = {**BASE, "tmp": scratch, **others}
    shape = {"partitions": settings.pop("partitions")}
    if settings.pop("combines", False):
        shape["combiner"] = job.combiner
    before = job(**shape, **settings)[effect[1:]]
    after = job(config=config_with(name, value, **settings), **shape)[effect[1:]]
    assert after > before if effect[0] == "+" else after < before


def test_every_hadoop_name_is_tried():
    assert {name for names in (*HADOOP.values(), *COMPRESSION) for name in names} == set(PROPERTIES)
    assert config_with("copy_backoff", 7).copy_backoff == 7


@pytest.mark.parametrize(
    ("codec", "java_class"),
    [
        ("lz4", "org.apache.hadoop.io.compress.Lz4Codec"),
        ("zstd", "org.apache.hadoop.io.compress.ZStandardCodec"),
        ("zlib", "org.apache.hadoop.io.compress.DefaultCodec"),
        ("gzip", "org.apache.hadoop.io.compress.GzipCodec"),
        ("bzip2", "org.apache.hadoop.io.compress.BZip2Codec"),
        ("lzma", "org.apache.hadoop.io.compress.LzmaCodec"),
        ("lzo", "com.hadoop.compression.lzo.LzoCodec"),
    ],
)
def test_a_codec_shrinks_files_and_transfers(job, codec, java_class):
    for switch, choice in COMPRESSION:
        assert fs.Config.from_hadoop({switch: "true", choice: java_class}).codec == codec
        assert fs.Config.from_hadoop({switch: "false", choice: java_class}).codec == "none"
    plain, packed = (job(**BASE, **HTTP, codec=name) for name in ("none", codec))
    for counter in ("MAP_OUTPUT_MATERIALIZED_BYTES", "REDUCE_SHUFFLE_BYTES"):
        assert packed[counter] < 0.7 * plain[counter]


def test_max_attempts(job):
    def dies_twice(line):
        if line.endswith(" 0000000,") and fs.task().attempt < 2:
            os._exit(1)
        return [line.split()]

    counters = job(dies_twice, config=config_with("max_attempts", 3, workers=1), partitions=1)
    assert counters["FAILED_ATTEMPTS"] == 2
    with pytest.raises(fs.TaskError, match="failed 2 times"):
        job(dies_twice, max_attempts=2, workers=1)


def test_tmp_spreads_files_over_its_folders(tmp_path):
    folders = [tmp_path / "a", tmp_path / "b"]

    def look(key, values):
        yield [bool(list(folder.glob("*/map-*"))) for folder in folders]

    (tmp_path / "in").write_text("x\n" * 8)
    assert config_with("tmp", str(folders[0])).tmp == (str(folders[0]),)
    config = fs.Config.from_hadoop({"mapred.local.dir": f"{folders[0]}, {folders[1]}"})
    source = fs.read(tmp_path / "in")
    found = fs.mapreduce(source, lambda x: [(x, 1)], look, config=config, split_size=2, workers=0)
    assert list(found) == [[True, True]]


def test_data_that_fits_never_touches_the_reducers_disk(job):
    counters = job(**BASE, **HTTP)
    assert counters["SPILLED_RECORDS"] == counters["MAP_OUTPUT_RECORDS"]
    assert counters["SEGMENTS_FETCHED_TO_DISK"] == counters["MEMORY_TO_DISK_MERGES"] == 0


def test_the_combiner_runs_when_memory_is_merged_to_disk(job):
    options = {**BASE, **HTTP, "combiner": job.combiner}
    kept, merged = job(**options), job(**options, reduce_buffer_percent=0)
    assert merged["COMBINE_INPUT_RECORDS"] > kept["COMBINE_INPUT_RECORDS"]
    assert merged["REDUCE_INPUT_RECORDS"] == 50 < kept["REDUCE_INPUT_RECORDS"]


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"io.sort.mbs": 1}, "did you mean 'io.sort.mb'"),
        ({"io.sort.mb": "lots"}, "io.sort.mb cannot be 'lots'"),
        ({"io.sort.mb": "inf"}, "io.sort.mb cannot be 'inf'"),
        ({"io.sort.mb": 1, "mapreduce.task.io.sort.mb": 2}, "different values"),
        ({"io.sort.factor": 1}, "merge_factor must be"),
        ({"io.sort.spill.percent": 80}, "spill_percent must be a share"),
        ({"mapred.compress.map.output": "yes"}, "cannot be 'yes'"),
    ],
)
def test_bad_properties_are_named(properties, message):
    with pytest.raises(fs.ConfigError, match=message):
        fs.Config.from_hadoop(properties)
