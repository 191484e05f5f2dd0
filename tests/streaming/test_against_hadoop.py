"""Jobs give the part files that Hadoop's LocalJobRunner gives.

Hadoop's input formats, partitioners, comparator, aggregators and output format are the real ones.
"""

import bz2
import gzip
import importlib.util
import random
import shutil
import subprocess
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

from fastshuffle.cli import stream

sys.path.append(str(Path(__file__).parents[2]))  # The harness is not installed.

from bench.hadoop import java_command

LIB = "org.apache.hadoop.mapred.lib"
TEXT = "org.apache.hadoop.io.Text"
BY_FIELDS = {"mapred.partitioner.class": f"{LIB}.KeyFieldBasedPartitioner"}
COMPRESS = "mapreduce.output.fileoutputformat.compress"
UNPACK = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".deflate": zlib.decompress, "": bytes}
ODD = [b"", b"a", b"b", b"\0", b"\1", b"\xff", b"\xc3", b"\xe6\x97", b"\xed\xa0\x80", b"\xf0\x9f"]
ODD += [
    b"\xe0\x80",
    b"\xf4\x90",
    *(text.encode() for text in ("é", "日本", "😀", "\uff21", "long" * 5)),
]


def odd_lines(rng):
    def field():
        return b"".join(rng.choices(ODD, k=rng.randrange(3)))

    lines = (b"\t".join(field() for _ in range(rng.randrange(6))) for _ in range(1500))
    return (
        b"\xef\xbb\xbf"
        + b"".join(line + rng.choice([b"\n", b"\r\n", b"\r"]) for line in lines)
        + b"unended"
    )


def numbers(rng):
    """No two lines tie on both the word and the number."""
    values = {rng.randint(-(10**n), 10**n) for n in range(1, 25) for _ in range(20)}
    texts = [f"{'-' * (v < 0)}{abs(v) // 100}" + f".{abs(v) % 100:02}".rstrip(".0") for v in values]
    lines = [f"{rng.choice(['a', 'ab', 'b', 'é'])}:{text}:x\n" for text in sorted(texts)]
    rng.shuffle(lines)
    return "".join(lines).encode()


def aggregates(rng):
    def word():
        return rng.choice(["", "a", "ab", "é", "😀", "\uff21", "x y", "z"])

    makers = {
        **dict.fromkeys(
            ["LongValueSum", "LongValueMax", "LongValueMin"],
            lambda: f"{rng.randint(-(1 << 50), 1 << 50):+}",
        ),
        "DoubleValueSum": lambda: rng.randint(-(10**7), 10**8) / 8,  # Exact in any order.
        **dict.fromkeys(["StringValueMax", "StringValueMin", "UniqValueCount"], word),
        "ValueHistogram": lambda: word() + rng.choice(["", "\t3", "\t40"]),
    }
    kinds = rng.choices(list(makers), k=4000)
    lines = [f"{kind}:{word()}:{rng.randrange(5)}\t{makers[kind]()}\n" for kind in kinds]
    lone = ["3", "1e7", "9999999", "0.001", "0.00099", "1.5e300", "-0.1", "NaN", "0", " 2.5f "]
    return "".join(lines + [f"DoubleValueSum:{text}\t{text}\n" for text in lone]).encode()


class Case(NamedTuple):
    make: object
    properties: dict
    arguments: tuple = ("-mapper", "cat")
    only_hadoop: dict = {}  # noqa: RUF012
    is_total: bool = False  # Whether no keys tie, so that the bytes must be the same.


def partitioned(options):
    options = {"mapreduce.partition.keypartitioner.options": options}
    return Case(odd_lines, {**BY_FIELDS, **options, "stream.num.map.output.key.fields": 4})


def compared(options):
    properties = {
        "mapred.output.key.comparator.class": f"{LIB}.KeyFieldBasedComparator",
        "mapred.text.key.comparator.options": options,
        "num.key.fields.for.partition": 1,
        "map.output.key.field.separator": ":",
        "stream.map.output.field.separator": ":",
        "stream.num.map.output.key.fields": 2,
    }
    return Case(numbers, {**BY_FIELDS, **properties}, is_total=True)


def compressed(codec):
    name = f"org.apache.hadoop.io.compress.{codec}"
    return Case(numbers, {COMPRESS: "true", f"{COMPRESS}.codec": name}, is_total=True)


IDENTITY = {"mapred.mapper.class": f"{LIB}.IdentityMapper"}
CASES = {
    "cat": Case(odd_lines, {}, ("-mapper", "cat", "-reducer", "cat")),
    "two-key-fields": Case(odd_lines, {"stream.num.map.output.key.fields": 2}),
    "map-only": Case(
        odd_lines,
        {"mapred.reduce.tasks": 0, "fs.local.block.size": 1499, "mapred.map.tasks": 1},
        is_total=True,
    ),
    "offsets": Case(
        odd_lines,
        {"mapreduce.output.textoutputformat.separator": "::"},
        (),
        {**IDENTITY, "mapreduce.job.output.key.class": "org.apache.hadoop.io.LongWritable"},
        is_total=True,
    ),
    "n-lines": Case(
        odd_lines,
        {"mapred.reduce.tasks": 0, "mapreduce.input.lineinputformat.linespermap": 400},
        ("-inputformat", f"{LIB}.NLineInputFormat", "-mapper", "cat"),
        {**IDENTITY, "mapred.input.format.class": f"{LIB}.NLineInputFormat"},
        is_total=True,
    ),
    "keys-and-values": Case(
        odd_lines,
        {},
        ("-inputformat", "KeyValueTextInputFormat"),
        {
            **IDENTITY,
            "mapred.input.format.class": "org.apache.hadoop.mapred.KeyValueTextInputFormat",
        },
    ),
    **{
        f"partition {options}": partitioned(options)
        for options in ("", "-k1,1", "-k2,3", "-k3,3 -k 1,1", "-k1.2,2.3", "-k2", "-r")
    },
    **{
        f"compare {options}": compared(options)
        for options in ("-k2,2n", "-k1,1r -k2,2nr", "-n -k1,1r -k2", "-r", "-k1.2r -k1,1")
    },
    "aggregate": Case(
        aggregates,
        {},
        ("-mapper", "cat", "-reducer", "aggregate"),
        {
            "mapred.reducer.class": f"{LIB}.aggregate.ValueAggregatorReducer",
            "mapred.combiner.class": f"{LIB}.aggregate.ValueAggregatorCombiner",
        },
        is_total=True,
    ),
    **{codec: compressed(codec) for codec in ("DefaultCodec", "GzipCodec", "BZip2Codec")},
}
DEFAULTS = {"mapred.reduce.tasks": 3, "mapred.map.tasks": 3}


def run_hadoop(folder):
    jobs = []
    for number, case in enumerate(CASES.values()):
        (folder / f"in-{number}").write_bytes(case.make(random.Random(number)))
        properties = {
            "mapred.input.dir": folder / f"in-{number}",
            "mapred.output.dir": folder / f"out-{number}",
            "mapred.mapper.class": "CatJobs$Cat",
            "mapreduce.job.output.key.class": TEXT,
            "mapreduce.job.output.value.class": TEXT,
            "fs.file.impl.disable.cache": "true",  # Or the first job's block size would stay.
            **DEFAULTS,
            **case.properties,
            **case.only_hadoop,
        }
        jobs.append(folder / f"job-{number}")
        jobs[-1].write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    quick = {"mapreduce.client.progressmonitor.pollinterval": 5, "mapreduce.task.io.sort.mb": 1}
    java, *rest = java_command(Path(__file__).parent / "CatJobs.java", folder, quick)
    subprocess.run([java, "-XX:TieredStopAtLevel=1", *rest, *jobs], check=True)


def parts(folder, is_total):
    """Hadoop keeps no order among the lines of one key, so those are compared as a multiset."""
    found = {}
    for path in folder.glob("[!.]*"):
        lines = UNPACK[path.suffix](path.read_bytes()).split(b"\n")
        firsts = [line.partition(b"\t")[0] for line in lines]
        found[path.name] = lines if is_total else (firsts, sorted(lines))
    return found


def agree(ours, hadoops, case):
    if case.properties.get("mapred.reduce.tasks") != 0:
        return ours == hadoops
    # Hadoop numbers its maps from the largest split down, and we number them in input order.
    return ours.keys() == hadoops.keys() and sorted(ours.values()) == sorted(hadoops.values())


def test_part_files_are_hadoops(tmp_path, scratch, require):
    """One test, because starting Java takes longer than the jobs do."""
    require(shutil.which("javac") and importlib.util.find_spec("pyspark"), "a JDK and pyspark")
    run_hadoop(tmp_path)
    for number, (name, case) in enumerate(CASES.items()):
        expected = parts(tmp_path / f"out-{number}", case.is_total)
        assert len(expected) > 3
        for settings in [], ["--set", "sort_buffer=2000", "--set", "merge_factor=3"]:
            definitions = [f"-D{k}={v}" for k, v in {**DEFAULTS, **case.properties}.items()]
            paths = ["-input", f"{tmp_path}/in-{number}", "-output", f"{tmp_path}/ours"]
            ours = ["--overwrite", "--tmp", str(scratch), *settings]
            assert stream.main([*definitions, *paths, *case.arguments, *ours]) == 0
            assert agree(parts(tmp_path / "ours", case.is_total), expected, case), name
