"""An iterable of pairs, in one process."""

import pickle
import tempfile
from collections import defaultdict
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import fastshuffle as fs
from bench.contenders.rows import load_rows
from bench.contenders.saving import save_rows
from bench.contenders.survey import MEMORY

FIRST = itemgetter(0)
MAP_PAIRS, PARTITIONS = 250_000, 16


def longer(left, right):
    return left if len(left) >= len(right) else right


def ours_sort(source, output):
    save_rows(fs.sort(load_rows(source), key=0, memory=MEMORY), output)


def sort(source, output):
    save_rows(sorted(load_rows(source), key=FIRST), output)


def ours_group(source, output):
    save_rows(fs.group(load_rows(source), memory=MEMORY), output)


def _groups(pairs):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return sorted(groups.items(), key=FIRST)


def group(source, output):
    save_rows(_groups(load_rows(source)), output)


def ours_reduce(source, output):
    save_rows(fs.reduce(load_rows(source), longer, memory=MEMORY), output)


def reduce(source, output):
    totals = {}
    for key, value in load_rows(source):
        totals[key] = longer(totals[key], value) if key in totals else value
    save_rows(sorted(totals.items(), key=FIRST), output)


def _shares(source):
    pairs = load_rows(source)
    return enumerate(iter(lambda: list(islice(pairs, MAP_PAIRS)), []))


def ours_exchange(source, output):
    """Write map outputs, then read each partition's groups."""

    def groups(outputs):
        for partition in range(PARTITIONS):
            with fs.Reader(outputs, partition, memory=MEMORY) as reader:
                yield reader.groups()

    outputs = []
    for number, pairs in _shares(source):
        with fs.Writer(f"{tempfile.gettempdir()}/{number}", PARTITIONS, memory=MEMORY) as writer:
            add = writer.add
            for key, value in pairs:
                add(key, value, key % PARTITIONS)
        outputs.append(writer.output)
    save_rows(chain.from_iterable(groups(outputs)), output)


def exchange(source, output):
    """The same with a pickled list for each map and partition."""
    files = [[] for _ in range(PARTITIONS)]
    for number, pairs in _shares(source):
        buckets = [[] for _ in range(PARTITIONS)]
        for pair in pairs:
            buckets[pair[0] % PARTITIONS].append(pair)
        for partition, bucket in enumerate(buckets):
            files[partition].append(Path(tempfile.gettempdir(), f"{number}-{partition}"))
            files[partition][-1].write_bytes(pickle.dumps(bucket, 5))
    lists = ((pickle.loads(path.read_bytes()) for path in paths) for paths in files)
    save_rows(chain.from_iterable(_groups(chain.from_iterable(each)) for each in lists), output)


def _records(source):
    return map(itemgetter(1), load_rows(source))


def ours_write(source, output, form):
    fs.sort(_records(source), key="id", output=output, output_format=form, memory=MEMORY)


def write(source, output, form):
    records = sorted(_records(source), key=itemgetter("id"))
    if form == "parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), output)
    elif form == "jsonl":
        import msgspec

        with open(output, "wb") as file:
            file.write(msgspec.json.Encoder().encode_lines(records))
    else:
        import csv

        with open(output, "w", encoding="utf-8") as file:
            table = csv.writer(file, delimiter="," if form == "csv" else "\t", lineterminator="\n")
            table.writerow(records[0])
            table.writerows(map(dict.values, records))
