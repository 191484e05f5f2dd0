"""A job in a few lines."""

from collections import Counter

from fastshuffle.job.report.advice import advise
from fastshuffle.job.report.facts import Facts
from fastshuffle.job.report.wording import counted, duration, size
from fastshuffle.job.result import History


def summary_text(history: History, counters: Counter[str]) -> str:
    facts = Facts(history, counters)
    rows = [*summary_rows(facts), *(("Advice", str(advice)) for advice in advise(facts))]
    return "\n".join(f"{name:<8} {text}" for name, text in rows)


def summary_rows(facts: Facts) -> list[tuple[str, str]]:
    counters, history = facts.counters, facts.history
    tasks = f"{counted(len(facts.maps), 'map')} and {counted(len(facts.reducers), 'reducer')}"
    workers = counted(len({each.worker for each in history.outcomes}) or 1, "worker")
    read = counted(counters["MAP_INPUT_RECORDS"], "record")
    if history.input_bytes:
        read += f", {size(history.input_bytes)}"
    shuffled = counted(counters["MAP_OUTPUT_RECORDS"], "record")
    shuffled += f", {size(counters['MAP_OUTPUT_BYTES'])}"
    if facts.shuffled != counters["MAP_OUTPUT_RECORDS"]:
        shuffled += f", combined to {facts.shuffled:,}"
    if history.on_cluster or history.config.transport == "http":
        shuffled += f", {size(counters['REDUCE_SHUFFLE_BYTES'])} fetched"
    disk = "no spills"
    if counters["SPILLS"]:
        passes = counted(counters["MERGE_PASSES"], "merge pass", "merge passes")
        disk = f"{counted(counters['SPILLS'], 'spill')}, {passes}"
        disk += f", records written {facts.writes:.1f} times"
    written = counted(counters["REDUCE_OUTPUT_RECORDS"], "record")
    if groups := counters["REDUCE_INPUT_GROUPS"]:
        written += f" from {counted(groups, 'key')}"
    if not facts.reducers and not facts.shuffled:  # Its maps wrote the output.
        shuffled, written = "none", counted(counters["MAP_OUTPUT_RECORDS"], "record")
    peak = size(max(facts.peaks.values(), default=0))
    return [
        ("Time", f"{duration(facts.seconds)} for {tasks} on {workers}"),
        ("Input", read),
        ("Shuffle", shuffled),
        ("Disk", disk),
        ("Output", written if facts.reducers or not facts.shuffled else "merged as it is read"),
        ("Memory", f"budget {size(facts.memory_bytes)}, largest process {peak}"),
    ]
