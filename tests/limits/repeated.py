"""Usage: repeated.py NAME FOLDER TIMES. Prints what the process gains each time a job runs."""

import ctypes
import gc
import json
import os
import sys
import time
from contextlib import suppress
from datetime import date
from decimal import Decimal

import numpy as np
import psutil

import fastshuffle as fs
from fastshuffle.cli.main import main

SHARED = "a string that every record refers to"
SPILLING = {"sort_buffer": "64KB", "merge_factor": 2, "workers": 0, "tmp": "."}


def pairs():
    for n in range(1500):
        yield (n % 50, SHARED, fs.desc(n % 2), 1.0), {"a": [SHARED, date.max], "b": Decimal(n)}


def fail(*_):
    raise KeyError(SHARED)


def jobs():
    list(fs.mapreduce(pairs(), None, lambda key, values: [(key, values)], **SPILLING))
    list(fs.mapreduce(pairs(), combiner=lambda key, values: [(key, values[0])], **SPILLING))
    fs.mapreduce(fs.read("in.csv"), lambda row: [(row["k"], row)], output="o.jsonl", overwrite=True)


def verbs():
    next(iter(fs.sort(pairs(), key=0, **SPILLING)))
    list(fs.group(pairs(), order=lambda pair: pair[1]["b"], codec="zstd", **SPILLING))
    list(fs.reduce(((n % 9, Decimal(n)) for n in range(999)), "sum"))
    list(fs.group([(1, SHARED * 30)] * 1500, **SPILLING))


def columns():
    keys = np.arange(9000) % 700
    fs.reduce(fs.Columns((keys, keys.astype("U3")), keys), "mean", workers=2).columns()
    fs.sort(fs.Columns(keys), **SPILLING).columns()


def failures():
    for call in (
        lambda: fs.mapreduce(pairs(), None, fail, **SPILLING),
        lambda: fs.mapreduce(pairs(), combiner=fail, **SPILLING),
        lambda: fs.sort([*pairs(), (SHARED, object())], key=lambda p: p[0] + p[1:], **SPILLING),
        lambda: fs.Reader(["in.csv"]),
    ):
        with suppress(KeyError, TypeError, fs.ShuffleError):
            call()
            raise AssertionError("it should have failed")


def engines():
    with fs.Writer("map", 2, overwrite=True, **SPILLING) as writer:
        writer.extend(pairs())
    list(fs.Reader([writer.output], 1).groups())
    with fs.serve(".", secret=SHARED) as server:
        list(fs.Reader([writer.output.at(server.url)], secret=SHARED))
    fs.Writer("dropped", **SPILLING).extend(pairs())


def workers():
    list(fs.mapreduce([(1, SHARED)], workers=1, transport="http", tmp="."))


def commands():
    assert main(["sort", "-t,", "-k2n", "--parallel=2", "in.csv", "-o", "sorted"]) == 0
    assert (
        main(["stream", "-input", "in.csv", "-output", "o", "-reducer", "cat", "--overwrite"]) == 0
    )


class _Heap(ctypes.Structure):
    _fields_ = [(f"field{number}", ctypes.c_size_t) for number in range(10)]


def held():
    gc.collect()
    time.sleep(0.1)  # A joined thread takes a moment to leave the kernel's list.
    process, report = psutil.Process(), ctypes.CDLL(None).mallinfo2
    report.restype = _Heap
    heap = report()
    with open("/proc/self/maps") as maps:
        mappings = len(maps.readlines())
    return {
        "heap bytes": heap.field4 + heap.field7,  # In use: mapped alone, and in arenas.
        "mapped bytes": process.memory_info().data - heap.field0,
        "mappings": mappings,
        "objects": sys.getallocatedblocks(),
        "references": sys.getrefcount(SHARED),
        "threads": process.num_threads(),
        "descriptors": process.num_fds(),
        "children": len(process.children()),
        "files": len(os.listdir()),
    }


if __name__ == "__main__":
    job, times = globals()[sys.argv[1]], int(sys.argv[3])
    os.chdir(sys.argv[2])
    with open("in.csv", "w") as file:
        file.writelines(["k,v\n", *(f"{n % 7},{n}\n" for n in range(500))])
    levels = []
    for _ in range(4):
        for _ in range(times):
            job()
        levels.append(held())
    # A cache fills once, but a leak grows in every round.
    steps = {name: np.diff([level[name] for level in levels]) for name in levels[0]}
    print(json.dumps({name: int(each.min()) / times for name, each in steps.items()}))
