"""RDD programs."""

import os
import sys
from functools import partial
from operator import add

from bench.contenders.cores import CORES
from bench.contenders.engines import by_last_digit, by_url, summary, write_part
from bench.contenders.spark_setup import spark_context


def group(lines):
    return lines.map(by_url).groupByKey().map(summary)


def group_few(lines):
    return lines.map(by_last_digit).groupByKey().map(summary)


def count_few(lines):
    return lines.map(lambda line: (line[-1], 1)).reduceByKey(add).map(str)


def join(lines):
    """Each click with one of the same page from the first 6 seconds of every 100."""
    clicks = lines.map(by_url)
    marked = lines.filter(lambda line: line[8:10] < "06").map(by_url).reduceByKey(min)
    return clicks.join(marked).map(str)


def distinct(lines):
    return lines.map(lambda line: line.rpartition("\t")[2]).distinct()


def sort(lines):
    return lines.sortBy(lambda line: (line.rpartition("\t")[2], line))


if __name__ == "__main__":
    source, output, program, shuffle = sys.argv[1:]
    if shuffle == "ours":
        import fastshuffle.backends.spark

        fastshuffle.backends.spark.install(memory="256MB")
    os.mkdir(output)
    with spark_context() as spark:
        result = globals()[program](spark.textFile(source, CORES))
        result.mapPartitionsWithIndex(partial(write_part, output)).collect()
