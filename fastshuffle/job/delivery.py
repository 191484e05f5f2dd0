"""Where a reducer's records go: into a stored part of the Result, or into the output's files."""

from collections.abc import Callable
from typing import Any

from fastshuffle._core.reducing import Reduction
from fastshuffle._core.sources import Source
from fastshuffle.io.sink import Part
from fastshuffle.job.job import Attempt
from fastshuffle.shuffle.new_file import ScratchFile
from fastshuffle.shuffle.runs import StoredRun
from fastshuffle.shuffle.workspace import Batches, RunWriter


def store(
    attempt: Attempt, records: Source, progress: Callable[[], None] | None = None
) -> StoredRun:
    site = attempt.site
    file = ScratchFile(site.results, "result")
    # The index of one partition has marks throughout, where a later job can split it.
    layout = site.job.layout._replace(partitions=1)
    with RunWriter(file, attempt.memory_bytes, layout, site.config.codec) as writer:
        writer.blocks.write(records, progress)
        run = writer.finish()
    return StoredRun(run.output.at(site.url)) if site.serves_results else run


def keep_values(attempt: Attempt, values: Any) -> bytes:
    """Copy a large group to where the Result can read it. Return what stands for it there."""
    import pickle

    return pickle.dumps(store(attempt._replace(memory_bytes=0), values.run.whole().open()).output)


def write_output(attempt: Attempt, batches: Batches, progress: Callable[[], None]) -> list[Part]:
    job = attempt.site.job
    assert job.output
    by_partition = job.output.is_folder and not job.total_order
    parts: list[Part] = []
    records = batches.take()
    while records:
        number = batches.partition if by_partition else attempt.number
        writer = job.output.open_part(number, str(attempt.info.attempt))
        try:
            while records and (not by_partition or batches.partition == number):
                (writer.write if isinstance(records, list) else writer.write_table)(records)
                count = len(records)
                if writer.formatter and isinstance(batches, Reduction):
                    count += batches.format(writer.formatter)  # Spares it copies and a list.
                attempt.workspace.tally.counters["REDUCE_OUTPUT_RECORDS"] += count
                progress()
                records = batches.take()
            parts.append(writer.close())
        except BaseException:
            writer.abort()
            raise
    return parts
