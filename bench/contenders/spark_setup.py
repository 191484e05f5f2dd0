"""A local Spark on every core, with memory enough not to spill, that stays on loopback."""

import os
import sys
import tempfile
from pathlib import Path

from pyspark import SparkConf, SparkContext

from bench.contenders.cores import CORES
from bench.contenders.jvm import loopback_option


def spark_context():
    os.environ["PYSPARK_PYTHON"] = sys.executable
    scratch = Path(tempfile.gettempdir())
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": f"{loopback_option(scratch)} -Djava.io.tmpdir={scratch}",
        "spark.driver.memory": "4g",
        "spark.python.worker.memory": "4g",
        "spark.local.dir": str(scratch),
    }
    return SparkContext(f"local[{CORES}]", "bench", conf=SparkConf().setAll(settings.items()))
