"""Hadoop's property names for our settings."""

from collections.abc import Callable, Mapping
from typing import Any

from fastshuffle.errors import ConfigError


def _flag(value: Any) -> bool:
    return {"true": True, "false": False}[str(value).strip().lower()]


def _whole(value: Any) -> int:
    return int(str(value))


def _mebibytes(value: Any) -> int:
    return int(float(value) * (1 << 20))


def _folders(value: Any) -> list[str]:
    return [folder.strip() for folder in str(value).split(",")]


# Our name, how to read the value, and Hadoop's names. One that starts with a dot is new, and
# stands after "mapreduce".
_TABLE: list[tuple[str, Callable[[Any], Any], list[str]]] = [
    ("sort_buffer", _mebibytes, ["io.sort.mb", ".task.io.sort.mb"]),
    ("record_percent", float, ["io.sort.record.percent"]),
    ("spill_percent", float, ["io.sort.spill.percent", ".map.sort.spill.percent"]),
    ("merge_factor", _whole, ["io.sort.factor", ".task.io.sort.factor"]),
    ("min_spills_for_combine", _whole, ["min.num.spills.for.combine", ".map.combine.minspills"]),
    ("compress", _flag, ["mapred.compress.map.output", ".map.output.compress"]),
    ("codec", str, ["mapred.map.output.compression.codec", ".map.output.compress.codec"]),
    (
        "parallel_copies",
        _whole,
        ["mapred.reduce.parallel.copies", ".reduce.shuffle.parallelcopies"],
    ),
    ("copy_backoff", float, ["mapred.reduce.copy.backoff"]),
    (
        "shuffle_buffer_percent",
        float,
        ["mapred.job.shuffle.input.buffer.percent", ".reduce.shuffle.input.buffer.percent"],
    ),
    ("merge_percent", float, ["mapred.job.shuffle.merge.percent", ".reduce.shuffle.merge.percent"]),
    (
        "reduce_buffer_percent",
        float,
        ["mapred.job.reduce.input.buffer.percent", ".reduce.input.buffer.percent"],
    ),
    ("memory_merge", _flag, [".reduce.merge.memtomem.enabled"]),
    (
        "slowstart",
        float,
        ["mapred.reduce.slowstart.completed.maps", ".job.reduce.slowstart.completedmaps"],
    ),
    ("max_attempts", _whole, ["mapred.map.max.attempts", ".map.maxattempts"]),
    ("max_attempts", _whole, ["mapred.reduce.max.attempts", ".reduce.maxattempts"]),
    ("tmp", _folders, ["mapred.local.dir", ".cluster.local.dir"]),
    ("split_size", _whole, ["mapred.min.split.size", ".input.fileinputformat.split.minsize"]),
    ("split_size", _whole, ["mapred.max.split.size", ".input.fileinputformat.split.maxsize"]),
]
# Each property's row in the table.
PROPERTIES = {
    f"mapreduce{name}" if name.startswith(".") else name: row
    for row, (_, _, names) in enumerate(_TABLE)
    for name in names
}


def translate(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that these properties stand for."""
    rows: dict[int, tuple[str, Any]] = {}
    for name, given in properties.items():
        if name not in PROPERTIES:
            from difflib import get_close_matches

            close = get_close_matches(name, PROPERTIES, 1)
            advice = f": did you mean {close[0]!r}?" if close else ""
            raise ConfigError(f"{name!r} is not a Hadoop shuffle property that we know{advice}")
        row = PROPERTIES[name]
        try:
            value = _TABLE[row][1](given)
        except (KeyError, OverflowError, TypeError, ValueError):
            raise ConfigError(f"{name} cannot be {given!r}") from None
        other, other_value = rows.setdefault(row, (name, value))
        if other_value != value:
            raise ConfigError(f"{other} and {name} are one setting, but have different values")

    settings: dict[str, Any] = {}
    for row, (_, value) in rows.items():
        setting = _TABLE[row][0]
        # Where Hadoop has two settings for our one, the larger wins.
        settings[setting] = max(value, settings.get(setting, value))
    if settings.get("split_size") == 0:
        del settings["split_size"]
    # As in Hadoop, a codec counts only while compression is on, and is zlib unless named.
    if "compress" in settings or "codec" in settings:
        compress = settings.pop("compress", False)
        settings["codec"] = settings.get("codec", "zlib") if compress else "none"
    return settings
