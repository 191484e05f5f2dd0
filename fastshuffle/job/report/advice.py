"""What to tune, drawn from a job's own figures. Each rule is silent unless it has something."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from fastshuffle.config import Config, parse_size
from fastshuffle.job.report.facts import Facts, seconds_of, total
from fastshuffle.job.report.wording import counted, duration, printable, size, size_setting
from fastshuffle.job.tasks import Outcome
from fastshuffle.shuffle.budget import MIB, share, total_memory, worker_count

# Below these, a job is over before its balance matters.
_FEW_RECORDS = 10_000
_FEW_SECONDS = 2
# What the sort buffer spends on a record beside its key and value: the index entry and lengths.
_RECORD_OVERHEAD_BYTES = 28
_FETCH_SETTINGS = "shuffle_buffer_percent", "merge_percent", "reduce_buffer_percent"


class Advice(NamedTuple):
    """Reads as: `finding`: the `settings`, if any, then `remedy`."""

    finding: str
    settings: dict[str, Any]
    remedy: str

    @property
    def code(self) -> str:
        return ", ".join(f"{k}={v!r}" for k, v in self.settings.items()).replace("'", '"')

    def __str__(self) -> str:
        return f"{self.finding}: " + (f"`{self.code}` " if self.settings else "") + self.remedy


def advise(facts: Facts) -> list[Advice]:
    rules = _spills, _passes, _fetches, _small_maps, _long_map, _combining, _balance, _failures
    found = [advice for rule in rules for advice in rule(facts)]
    # Two rules may ask for memory, and the reader needs one figure.
    asking = [advice.settings for advice in found if "memory" in advice.settings]
    for settings in asking:
        settings["memory"] = size_setting(max(parse_size("memory", s["memory"]) for s in asking))
    return found


def _spills(facts: Facts) -> Iterator[Advice]:
    config, history = facts.config, facts.history
    spilled = [each for each in facts.maps if each.tally.counters["SPILLS"] > 1]
    if facts.writes < 1.1 or not spilled:
        return
    finding = f"Records were written {facts.writes:.1f} times"
    needed = max(_buffer_needed(facts, each) for each in spilled)
    settings: dict[str, Any] = {}
    if config.record_percent is not None:
        settings["record_percent"] = None
    if config.spill_percent < Config.spill_percent:
        settings["spill_percent"] = Config.spill_percent
    needed /= settings.get("spill_percent", config.spill_percent)
    sort_share = share(Config(), MIB).sort_bytes / MIB
    if config.sort_buffer and needed > history.budget.sort_bytes:
        settings["sort_buffer"] = size_setting(needed)
        needed = parse_size("sort_buffer", settings["sort_buffer"])
    # More memory may start more workers, which then share it.
    slots = max(history.slots, worker_count(replace(config, memory=sys.maxsize)))
    memory_bytes = needed / sort_share * slots
    split_bytes = (history.input_bytes or 0) // len(facts.maps)
    if memory_bytes > 2 * total_memory(Config()):  # Half of the machine.
        if split_bytes:
            fitting = split_bytes * history.budget.sort_bytes / needed
            remedy = "makes it once, if the input can be split."
            yield Advice(finding, {**settings, "split_size": size_setting(fitting / 2)}, remedy)
        return
    if memory_bytes > facts.memory_bytes:
        settings["memory"] = size_setting(memory_bytes)
    if settings and split_bytes and not config.split_size:  # Else splits grow with the buffer.
        settings["split_size"] = f"{-(-split_bytes // 1024)}KB"
    if settings:
        yield Advice(finding, settings, "makes it once.")


def _buffer_needed(facts: Facts, outcome: Outcome) -> float:
    """A named reducer folds records before the buffer, so its spills give the closer bound."""
    counters = outcome.tally.counters
    given = counters["MAP_OUTPUT_BYTES"] + _RECORD_OVERHEAD_BYTES * counters["MAP_OUTPUT_RECORDS"]
    return min(given, (counters["SPILLS"] + 1) * facts.history.budget.sort_bytes)


def _passes(facts: Facts) -> Iterator[Advice]:
    extra = sum(max(each.tally.counters["MERGE_PASSES"] - 1, 0) for each in facts.maps)
    extra += total(facts.reducers, "DISK_TO_DISK_MERGES")
    if not extra:
        return
    finding = f"Merging took {counted(extra, 'extra pass', 'extra passes')} over the disk"
    width = facts.history.budget.max_open_files
    if facts.config.merge_factor and facts.config.merge_factor < width:
        yield Advice(finding, {"merge_factor": None}, f"merges up to {width} runs at once.")
    else:
        limits = f"a merge is as wide as memory and ulimit -n allow, here at most {width} runs."
        yield Advice(finding, {}, limits)


def _fetches(facts: Facts) -> Iterator[Advice]:
    counters, config = facts.counters, facts.config
    fetched = counters["REDUCE_SHUFFLE_BYTES"]
    if times := counters["MEMORY_TO_DISK_MERGES"] + counters["SEGMENTS_FETCHED_TO_DISK"]:
        finding = f"Reducers put fetched data on disk {counted(times, 'time')}"
        defaults = {name: getattr(Config, name) for name in _FETCH_SETTINGS}
        lowered = {name: value for name, value in defaults.items() if getattr(config, name) < value}
        settings = lowered or {"memory": size_setting(2 * facts.memory_bytes)}
        yield Advice(finding, settings, "keeps more of it in memory.")
    if facts.history.on_cluster and fetched > 256 * MIB and config.codec in (None, "none"):
        finding = f"Reducers fetched {size(fetched)} uncompressed"
        yield Advice(finding, {"codec": "lz4"}, "sends less, for a little processor time.")


def _small_maps(facts: Facts) -> Iterator[Advice]:
    count, split_size = len(facts.maps), facts.config.split_size
    if not split_size or count <= 16 * facts.history.slots:
        return
    mean_bytes = facts.counters["MAP_OUTPUT_BYTES"] / count
    if int(split_size) < MIB and mean_bytes < facts.history.budget.sort_bytes / 16:
        finding = f"{count:,} maps gave only {size(mean_bytes)} each"
        yield Advice(finding, {"split_size": None}, "makes fewer, which leaves less to merge.")


def _long_map(facts: Facts) -> Iterator[Advice]:
    slots = facts.history.slots
    if slots < 2 or not facts.maps or not facts.history.input_bytes:
        return
    longest = max(facts.maps, key=seconds_of)
    seconds = seconds_of(longest)
    others = sum(map(seconds_of, facts.maps)) - seconds
    if seconds > max(_FEW_SECONDS, facts.seconds / 3, 2 * others / (slots - 1)):
        yield Advice(
            f"Workers stood idle while {printable(longest.label)} took {duration(seconds)}",
            {},
            "a compressed file or a pipe is read by one map, so give several files or a plain "
            "one. Otherwise lower split_size.",
        )


def _combining(facts: Facts) -> Iterator[Advice]:
    history, groups = facts.history, facts.counters["REDUCE_INPUT_GROUPS"]
    if history.combines or history.layout.suffixed or not groups:
        return
    if facts.shuffled >= max(_FEW_RECORDS, 20 * groups):
        yield Advice(
            f"{counted(facts.shuffled, 'record')} were shuffled for {counted(groups, 'key')}",
            {},
            "if the reducer only aggregates, a named reducer or a combiner shuffles far fewer.",
        )


def _balance(facts: Facts) -> Iterator[Advice]:
    slots, partitions = facts.history.slots, facts.history.layout.partitions
    if facts.shuffled < _FEW_RECORDS or slots < 2 or not facts.reducers:
        return
    # Past this share, whatever holds it keeps one worker busy after the rest have finished.
    too_many = facts.shuffled * min(0.6, 1.5 / slots)
    hot = max(facts.heaviest, key=lambda key: key.records, default=None)
    largest = max(facts.shares, key=lambda each: each.mean)
    if hot and hot.records > too_many:
        yield Advice(
            f"The key {printable(hot.text)} has {hot.records / facts.shuffled:.0%} of the records",
            {},
            "one reducer takes all of a key, so combine its values, drop it in the mapper, or "
            "split it into several keys.",
        )
    elif len(facts.reducers) < slots:
        if sum(map(seconds_of, facts.reducers)) > _FEW_SECONDS:
            finding = f"{counted(len(facts.reducers), 'reducer')} ran on {slots} workers"
            yield Advice(finding, {"partitions": 4 * slots}, "gives work to all of them.")
    elif partitions > 1 and largest.mean > too_many:
        part = largest.records / facts.shuffled
        yield Advice(
            f"{largest.name.capitalize()} took {part:.0%} of the records",
            {},
            "no one key explains that, so look at the partitioner, or ask for more partitions.",
        )


def _failures(facts: Facts) -> Iterator[Advice]:
    failed, rerun = facts.counters["FAILED_ATTEMPTS"], facts.counters["RERUN_MAPS"]
    if failed or rerun:
        yield Advice(
            f"{counted(failed, 'attempt')} failed and {counted(rerun, 'finished map')} ran again",
            {},
            "the result is whole, but look for workers killed for memory, or a full disk.",
        )
