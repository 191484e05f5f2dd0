"""An RDD with one partition for each core, which combines the most."""

import sys
from operator import add

from bench.contenders.cores import CORES
from bench.contenders.spark_setup import spark_context
from bench.contenders.wordcount import mapper

source, output = sys.argv[1:]
with spark_context() as spark:
    counts = spark.textFile(source, CORES).coalesce(CORES).flatMap(mapper).reduceByKey(add)
    counts.map(lambda pair: f"{pair[0]}\t{pair[1]}").saveAsTextFile(output)
