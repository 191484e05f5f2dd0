"""Every feature, on other inputs than the targets'. Most runs of ours take about a second."""

import sys
from dataclasses import replace

from bench.datasets.objects import arrays, pairs
from bench.datasets.orders import orders
from bench.datasets.real import DICTIONARY, DOCUMENTS, SMALL_FILES, SOURCE, compressed
from bench.datasets.text import HUNDRED_LINES, MB, PROSE
from bench.digests import json_values, ordered, parquet_rows, unordered, unpacked
from bench.workload import Contender, Overhead, Speedup, Workload, script, shell
from bench.workloads.small import INTERPRETER
from bench.workloads.sorts import GNU, GNU_SORT, OURS

NUMPY = Contender("importing NumPy", lambda files: [sys.executable, "-c", "import numpy"])
# Megabytes of text, and the fastest program at the level that we write.
COMPRESSIONS = {
    "gz": (30, "pigz", "-4"),
    "bz2": (10, "lbzip2", "-9"),
    "xz": (10, "xz", "-1 -T{cores}"),
    "zst": (40, "zstd", "-3 -T{cores}"),
    "lz4": (40, "lz4", "-1"),
}
CODEC_MEGABYTES = {"lz4": 40, "zstd": 40, "lzo": 40, "zlib": 25, "gzip": 25, "bzip2": 8, "lzma": 8}
KEY_ROWS = {
    "int": 1_000_000,
    "float": 1_000_000,
    "tuple": 500_000,
    "datetime": 600_000,
    "zoned": 400_000,
    "numpy": 400_000,
    "non-ascii": 800_000,
    "long": 250_000,
}
VALUE_ROWS = {"tiny": 1_500_000, "large": 8_000, "object": 120_000, "pickled": 120_000}
ORDERS = orders("jsonl", 600_000)


def call(name, program, **options):
    """`program` is a function of bench.contenders.survey and its arguments, between spaces."""
    return script(name, "survey", *program.split(), **options)


def case(name, summary, source, ours, *peers, digest=ordered, times=1, **options):
    ours = call("fastshuffle", ours) if isinstance(ours, str) else ours
    target = Speedup(times)
    return Workload(
        f"survey-{name}", summary, source, ours, target, peers, digest=digest, **options
    )


def twins(name, summary, source, program, peer, digest=unordered, **options):
    """Set the function `ours_x` against `x`."""
    ours = program.replace(".", ".ours_", 1)
    return case(name, summary, source, ours, call(peer, program), digest=digest, **options)


def in_memory(name, summary, source, function="sort", peer="sorted"):
    return twins(name, summary, source, f"objects.{function}", peer, ordered, sampled=True)


def engines(function, operation, names=("duckdb", "polars")):
    return [call(name, f"tables.{name}_{function} {operation}", modules=(name,)) for name in names]


def text(megabytes):
    return replace(DICTIONARY, size=megabytes * MB)


def real_inputs():
    yield twins("text-count", "words of a dictionary", DICTIONARY, "text.count words", "pool")
    yield case("text-sort", "the sort command on a dictionary", text(80), OURS, GNU)
    yield twins("source-count", "names in Python's library", SOURCE, "text.count names", "pool")
    yield case("source-sort", "the sort command on Python's library", SOURCE, OURS, GNU)
    summary = "JSON documents without repeats"
    yield twins("json-distinct", summary, DOCUMENTS, "records.distinct", "dict", ordered)
    summary = "JSON documents by a nested field"
    yield twins("json-sort", summary, DOCUMENTS, "records.documents", "sorted", json_values)
    yield twins("small-files", "words of 5,000 files", SMALL_FILES, "text.count words", "pool")
    yield piped("one-gzip", "words of one gzip file", compressed(DICTIONARY, "gz"), "words", "pigz")


def piped(name, summary, source, what, program):
    peer = call(f"{program} and pool", f"text.count_piped {what} {program}", programs=(program,))
    return case(name, summary, source, f"text.ours_count {what}", peer, digest=unordered)


def types():
    for side, sizes in [("key", KEY_ROWS), ("value", VALUE_ROWS)]:
        for kind, rows in sizes.items():
            summary = f"{rows:,} pairs with {kind} {side}s sorted"
            yield in_memory(f"{side}-{kind}", summary, pairs(kind, rows))


def callbacks():
    source = pairs("repeated", 1_000_000)
    yield in_memory("group", "a million pairs grouped", source, "group", "dict")
    yield in_memory("reduce", "a million pairs reduced by a function", source, "reduce", "dict")
    summary = "a million pairs through 4 Writers and 16 Readers"
    yield in_memory("writer-reader", summary, source, "exchange", "pickle")
    yield case(
        "combiner",
        "words counted by a Python combiner",
        text(20),
        "text.ours_combiner words",
        call("pool", "text.count words"),
        digest=unordered,
    )
    yield twins("secondary-sort", "each user's orders by id", ORDERS, "records.secondary", "dict")
    yield twins("join", "orders joined with orders", ORDERS, "records.join", "dict")
    yield twins("skew", "nine orders in ten under one key", ORDERS, "records.skewed", "dict")
    summary = "word counts, sorted by a second job"
    yield twins(
        "result-source", summary, replace(PROSE, size=20 * MB), "text.chained", "pool", ordered
    )


def partitions():
    for count in 1, 100, 10_000:
        summary = f"words counted into a folder of {count:,} parts"
        yield twins(f"partitions-{count}", summary, text(20), f"text.parts words {count}", "pool")
    summary = "words counted through 10,000 partitions into one file"
    yield twins("partitions-one-file", summary, text(20), "text.count words 10000", "pool")


def codecs():
    for codec, megabytes in CODEC_MEGABYTES.items():
        modules = ("lzallright",) if codec == "lzo" else ()
        yield case(
            f"codec-{codec}",
            f"lines sorted with {codec} spills",
            text(megabytes),
            call("fastshuffle", f"text.ours_sort lines {codec}", modules=modules),
            call(
                "no codec + library", f"text.ours_sort_beside_codec lines {codec}", modules=modules
            ),
            times=1 / 1.1,  # The peer is a floor.
        )


def formats():
    yield twins("read-lines", "lines counted by length", text(80), "text.count lengths", "pool")
    peer = call("pool", "text.count_bytes")
    summary = "undecoded lines counted by length"
    yield case("read-bytes", summary, text(80), "text.ours_bytes", peer, digest=unordered)
    yield case("write-lines", "lines sorted by fs.sort", DICTIONARY, "text.ours_sort", GNU)
    for form in "csv", "tsv", "jsonl", "parquet":
        summary = f"{form} rows summed by a Python mapper"
        yield twins(f"read-{form}", summary, orders(form, 1_500_000), "records.totals", "pool")
        summary, digest = (
            f"dicts sorted into {form}",
            parquet_rows if form == "parquet" else ordered,
        )
        source = pairs("dict", 300_000)
        yield twins(f"write-{form}", summary, source, f"objects.write {form}", "sorted", digest)
    yield case(
        "read-parquet-columns",
        "parquet rows summed by a Python mapper, with columns=",
        orders("parquet", 1_500_000),
        "records.ours_totals city cents",
        call("pool", "records.totals"),
        digest=unordered,
    )
    for suffix, (megabytes, program, level) in COMPRESSIONS.items():
        source, summary = compressed(text(megabytes), suffix), f".{suffix} lines counted by length"
        yield piped(f"read-{suffix}", summary, source, "lengths", program)
        line = f"{GNU_SORT} {{input}} | {program} {level} > {{output}}"
        yield case(
            f"write-{suffix}",
            f"lines sorted into .{suffix}",
            text(megabytes),
            call("fastshuffle", f"text.ours_sort lines.{suffix}", programs=(program,)),
            shell(f"gnu and {program}", line, programs=("sort", program)),
            digest=unpacked(program),
        )


def tables():
    for form, operation, rows, summary in [
        ("parquet", "sort", 1_500_000, "sorted by two fields"),
        ("parquet", "sum", 5_000_000, "summed by user"),
        ("csv", "count", 1_500_000, "counted by city"),
        ("jsonl", "sum", 1_500_000, "summed by user"),
    ]:
        yield case(
            f"fields-{form}-{operation}",
            f"{rows:,} {form} rows {summary}",
            orders(form, rows),
            f"tables.ours_fields {operation}",
            *engines("fields", operation),
            digest=parquet_rows,
        )
    for kind, operation, rows in [
        ("string", "sort", 2_000_000),
        ("string", "sum", 4_000_000),
        ("float", "sort", 8_000_000),
        ("compound", "sum", 8_000_000),
    ]:
        yield case(
            f"columns-{kind}-{operation}",
            f"{operation} of {rows:,} rows with {kind} keys",
            arrays(kind, rows),
            call("fastshuffle", f"tables.ours_arrays {operation}", memory_mib=2048),
            *engines(
                "arrays", operation, ["polars", "duckdb"] if operation == "sum" else ["polars"]
            ),
            sampled=True,
        )


def small():
    for verb in "sort", "group", "reduce", "columns":
        yield Workload(
            f"survey-small-{verb}",
            f"{verb} on the words of 100 lines",
            HUNDRED_LINES,
            call("fastshuffle", f"small.ours {verb}"),
            Overhead(0.1),
            floor=NUMPY if verb == "columns" else INTERPRETER,
            references=(call("model", f"small.model {verb}"),),
        )


TOPICS = real_inputs, types, callbacks, partitions, codecs, formats, tables, small
WORKLOADS = [workload for topic in TOPICS for workload in topic()]
