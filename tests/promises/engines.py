"""Scenarios whose tasks run in an engine's processes, which last from one trial to the next."""

import logging
import os
import sys
from contextlib import contextmanager

from promises.scenarios import BY_KEY, PAIRS, SORTED_TEXT, TIGHT, CommandFailed, text_in, the_job
from promises.waiting import wait_until


@contextmanager
def cluster(folder):
    from distributed import Client

    with Client(scheduler_file=folder.with_name("scheduler.json"), set_as_default=False) as client:

        def run(name, folder, tmp):
            client.wait_for_workers(2)  # A nanny may be replacing one.
            return {
                "cluster": on_workers,
                "cluster_to_a_file": to_a_file,
                "cluster_to_a_folder": to_a_folder,
            }[name](client, folder, tmp)

        yield run


def on_workers(client, folder, tmp):
    with the_job(folder, tmp, client=client, workers=None, copy_backoff=0.2) as result:
        return list(result) == BY_KEY


def to_a_file(client, folder, tmp):
    output = folder / "out/all.txt"
    settings = {"workers": None, "copy_backoff": 0.2, "shuffle_buffer_percent": 0}
    the_job(folder, tmp, client=client, output=output, **settings)
    return lambda: output.read_text() == SORTED_TEXT


def to_a_folder(client, folder, tmp):
    output = folder / "out/parts"
    the_job(
        folder,
        tmp,
        client=client,
        output=f"{output}/",
        workers=None,
        copy_backoff=0.2,
        partitions=3,
    )
    return lambda: text_in(output) == SORTED_TEXT


@contextmanager
def spark(folder):
    import pyspark
    from py4j.protocol import Py4JJavaError
    from spark_settings import on_loopback

    from fastshuffle.backends import spark as backend

    (home := folder.with_name("spark")).mkdir(exist_ok=True)
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    conf = on_loopback(home)
    # Each task has two attempts.
    with pyspark.SparkContext("local[2,2]", "trials", conf=conf) as context:
        context.setLogLevel("OFF")
        logging.disable()  # Py4J logs tracebacks when PySpark's own handler of Ctrl-C calls it.
        pairs = [(f"{key}-{n}", value) for n in range(5) for key, value in PAIRS]
        pairs += pairs[:100]

        def run(name, folder, tmp):
            with backend.install(memory="1MB", tmp=tmp, **{**TIGHT, "sort_buffer": "400KB"}):
                rdd = context.parallelize(pairs, 1)
                rdd = rdd.groupByKey(1).mapValues(list).flatMap(lambda g: [(v, g[0]) for v in g[1]])
                rdd = rdd.sortByKey(numPartitions=1)
            try:
                found = rdd.collect()
            except (Py4JJavaError, pyspark.errors.PySparkException) as error:
                if "fastshuffle.errors." in str(error) or "MemoryError" in str(error):
                    raise CommandFailed(str(error)) from None
                raise
            except KeyboardInterrupt:
                context.cancelAllJobs()  # That handler fails to, in the middle of another call.
                raise
            finally:
                wait_until(lambda: not context.statusTracker().getActiveJobsIds())
            in_order = [value for value, _ in found] == sorted(value for _, value in pairs)
            return in_order and sorted(found) == sorted(pair[::-1] for pair in pairs)

        yield run


ENGINES = {
    "cluster": cluster,
    "cluster_to_a_file": cluster,
    "cluster_to_a_folder": cluster,
    "spark": spark,
}
