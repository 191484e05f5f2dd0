"""groupByKey on an RDD."""

import sys

from bench.contenders.cores import CORES
from bench.contenders.sessions import mapper, reducer
from bench.contenders.spark_setup import spark_context

source, output = sys.argv[1:]
with spark_context() as spark:
    groups = spark.textFile(source, CORES).flatMap(mapper).groupByKey()
    groups.flatMap(lambda group: map("\t".join, reducer(*group))).saveAsTextFile(output)
