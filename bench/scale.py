"""Measures the shuffle's fixed costs here, and works out what they come to in a large job."""

import argparse
import pickle
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

import fastshuffle as fs
from bench.contenders.dask_setup import cluster_client
from fastshuffle.config import parse_size
from fastshuffle.shuffle.client import Client
from fastshuffle.shuffle.runs import StoredRun

COPIES = 400
MAPS = 100


def cpu_seconds(work: Callable[[], Any]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def peak_bytes(work: Callable[[], Any]) -> int:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def filling(partitions: int) -> Any:
    """Return records that leave few partitions empty."""
    return fs.Columns(np.arange(3 * partitions), 1)


def driver_costs(partitions: int, folder: Path) -> tuple[float, float]:
    """Return the CPU seconds and bytes that one more map costs the client and the scheduler."""

    def job(maps: int, **where: Any) -> None:
        (folder / "lines").write_text("x\n" * maps)
        options = {"partitions": partitions, "split_size": 2, "slowstart": 1, **where}
        source = fs.read(folder / "lines")
        fs.mapreduce(source, lambda _: [filling(partitions)], "sum", **options).close()

    # The scheduler forgets a finished map, and its own allocations would drown the driver's.
    job(2, workers=1)
    few, many = (peak_bytes(partial(job, maps, workers=1)) for maps in (MAPS, 2 * MAPS))
    with cluster_client() as client:
        job(2, client=client)
        return cpu_seconds(partial(job, 2 * MAPS, client=client)) / (2 * MAPS), (many - few) / MAPS


def reducer_costs(partitions: int, folder: Path) -> dict[str, float]:
    """Return what one map costs one reducer, with the server's share, and what a request costs."""
    with fs.Writer(folder / "map", partitions=partitions) as writer:
        writer.extend(filling(partitions))
    with fs.serve(folder) as server, Client(server.secret) as client:
        handle = writer.output.at(server.url)
        one = pickle.dumps(handle)
        handles = [pickle.loads(one) for _ in range(COPIES)]
        for number, each in enumerate(handles):  # A reader takes equal ids for one output.
            object.__setattr__(each, "id", number.to_bytes(16))
        runs = [StoredRun(each) for each in handles]
        index = pickle.dumps(runs)

        def fetch() -> None:
            with fs.Reader(handles, partitions // 2, secret=server.secret) as reader:
                list(reader)

        def requests() -> None:
            for _ in range(COPIES):
                client.fetch(server.url, "map", 0, 1)
                client.close()  # Among many servers, few connections are used twice.

        fetch()
        totals = {
            "sent_bytes": len(index),
            "held_bytes": len(index) + peak_bytes(partial(pickle.loads, index)),
            "send": cpu_seconds(partial(pickle.dumps, runs)),
            "fetch": cpu_seconds(partial(pickle.loads, index)) + cpu_seconds(fetch),
            "request": cpu_seconds(requests),
        }
    return {name: total / COPIES for name, total in totals.items()}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.scale", description=__doc__)
    add, size = parser.add_argument, partial(parse_size, "a size")
    add("--machines", type=int, default=1000)
    add("--threads", type=int, default=16, help="of each machine's worker")
    add("--data", type=size, default="100TB", help="input, and map output")
    add("--split-sizes", type=size, nargs="+", default=[128 << 20, 4 << 30])
    add("--partitions", type=int, default=16384, help="each taken by one reducer")
    job = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        costs = reducer_costs(job.partitions, Path(folder))
        map_seconds, map_bytes = driver_costs(job.partitions, Path(folder))

    print(f"""\
Measured, with {job.partitions:,} partitions (times are CPU time)
  driver and scheduler, per map   {map_seconds * 1e3:.1f} ms, {map_bytes:,.0f} bytes
  a handle, per (map, reducer)    {costs["sent_bytes"]:,.0f} bytes sent, \
{costs["held_bytes"]:,.0f} held, {costs["send"] * 1e6:.0f} us for the driver to pickle
  a segment, both ends            {costs["fetch"] * 1e6:.0f} us
  a request, both ends            {costs["request"] * 1e6:.0f} us""")
    for split_size in job.split_sizes:
        maps, threads = ceil(job.data / split_size), job.machines * job.threads
        segments = maps * job.partitions
        # One request for index pages and one for blocks, of up to 256 outputs of one server.
        requests = 2 * job.partitions * max(min(job.machines, maps), ceil(maps / 256))
        fetching = segments * costs["fetch"] + requests * costs["request"]
        print(f"""
Worked out for {maps:,} maps and {job.partitions:,} reducers on {threads:,} threads
  driver memory                   {maps * map_bytes / 2**20:,.0f} MiB
  driver and scheduler CPU        {(maps + job.partitions) * map_seconds:,.0f} s
  handles in each reducer         {maps * costs["held_bytes"] / 2**20:,.0f} MiB
  segments                        {segments:,} of {job.data // segments:,} bytes
  requests, at least              {requests:,}
  fetch overhead for each thread  {fetching / threads:,.0f} s""")


if __name__ == "__main__":
    main()
