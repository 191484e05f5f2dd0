"""A small, complete MapReduce engine on Writer, Reader and serve.

The engine owns scheduling and recovery. fastshuffle sorts, spills, transfers and merges.

    python examples/engine.py FILE...
"""

import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import fastshuffle as fs

TASK_MEMORY = "32MB"
MAX_ATTEMPTS = 3


def map_task(mapper, split, path, partitions):
    with fs.Writer(path, partitions, memory=TASK_MEMORY) as writer:
        writer.extend(mapper(split))
    return writer.output


def reduce_task(reducer, outputs, partition, secret):
    with fs.Reader(outputs, partition, secret=secret, memory=TASK_MEMORY) as reader:
        return [reducer(key, values) for key, values in reader.groups()]


def run(splits, mapper, reducer, folder, partitions=4):
    """Yield `reducer(key, values)` for each key that `mapper(split)` gives."""
    attempts = Counter()
    with fs.serve(folder) as server, ProcessPoolExecutor(2, get_context("spawn")) as pool:

        def start_map(number):
            attempts[number] += 1
            path = os.path.join(folder, f"map-{number}-{attempts[number]}")
            return pool.submit(map_task, mapper, splits[number], path, partitions)

        def start_reducer(partition):
            return pool.submit(reduce_task, reducer, list(outputs), partition, server.secret)

        maps = [start_map(number) for number in range(len(splits))]
        outputs = [future.result().at(server.url) for future in maps]
        numbers = {output.id: number for number, output in enumerate(outputs)}
        reducers = [start_reducer(partition) for partition in range(partitions)]
        for partition, future in enumerate(reducers):
            while isinstance(error := future.exception(), fs.LostOutputError):
                number = numbers[error.output.id]
                if outputs[number].id == error.output.id:  # Else it has been made again already.
                    if attempts[number] == MAX_ATTEMPTS:
                        raise error
                    outputs[number] = start_map(number).result().at(server.url)
                    numbers[outputs[number].id] = number
                future = start_reducer(partition)
            yield from future.result()


def words(path):
    with open(path, encoding="utf-8") as file:
        yield from ((word, 1) for line in file for word in line.split())


def count(word, ones):
    return word, len(ones)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for word, total in run(sys.argv[1:], words, count, scratch):
            print(word, total, sep="\t")
