"""The settings of a job, checked once."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

from fastshuffle import codecs
from fastshuffle.errors import ConfigError

Size = int | str
Path = str | os.PathLike[str]

_MINIMUM_SIZES = {"memory": 1 << 20, "sort_buffer": 256, "split_size": 1}
_MINIMUM_COUNTS = {
    "workers": 0,
    "merge_factor": 2,
    "min_spills_for_combine": 1,
    "max_attempts": 1,
    "parallel_copies": 1,
}
# Whether a share may be zero, and whether it may be one.
_SHARES = {
    "record_percent": (False, False),
    "spill_percent": (False, True),
    "slowstart": (True, True),
    "shuffle_buffer_percent": (True, True),
    "merge_percent": (False, True),
    "reduce_buffer_percent": (True, True),
}


@dataclass(frozen=True, kw_only=True)
class Config:
    """Every setting, under its keyword. docs/tuning.md explains them. None means automatic."""

    memory: Size | None = None
    workers: int | None = None
    tmp: Path | Sequence[Path] | None = None
    codec: str | None = None
    progress: bool | None = None
    overwrite: bool = False
    output_format: str | None = None

    split_size: Size | None = None
    sort_buffer: Size | None = None
    record_percent: float | None = None
    spill_percent: float = 0.8
    merge_factor: int | None = None
    min_spills_for_combine: int = 3
    max_attempts: int = 4

    transport: str = "auto"
    slowstart: float = 0.05
    parallel_copies: int | None = None
    copy_backoff: float = 60.0
    shuffle_buffer_percent: float = 0.7
    merge_percent: float = 1.0
    reduce_buffer_percent: float = 1.0
    memory_merge: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, _checked(field.name, value))
        if self.memory and self.sort_buffer and int(self.sort_buffer) > int(self.memory):
            raise ConfigError(
                f"sort_buffer ({self.sort_buffer} bytes) is more than memory ({self.memory} bytes)"
            )

    @classmethod
    def from_hadoop(cls, properties: Mapping[str, Any], **settings: Any) -> "Config":
        """Make a Config from Hadoop properties, by their old or new names."""
        from fastshuffle.hadoop_names import translate

        return configure(None, {**translate(properties), **settings})


def configure(config: Config | None, settings: Mapping[str, Any]) -> Config:
    """Return `config`, or the defaults, changed by `settings`."""
    names = [field.name for field in fields(Config)]
    for name in settings.keys() - names:
        from difflib import get_close_matches

        close = get_close_matches(name, names, 1)
        advice = f"did you mean {close[0]!r}?" if close else f"the settings are {', '.join(names)}"
        raise ConfigError(f"unknown setting {name!r}: {advice}")
    if config is not None and not isinstance(config, Config):
        raise ConfigError(f"config must be a fastshuffle.Config, got {config!r}")
    return Config(**settings) if config is None else replace(config, **settings)


def parse_size(name: str, size: Any) -> int:
    """Return bytes, given a number of them or text such as "256MB". Units are powers of 1024."""
    if isinstance(size, Real) and not isinstance(size, bool) and size % 1 == 0:
        return int(size)  # type: ignore[call-overload,no-any-return]
    pattern = r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])i?)?b?\s*"
    if not isinstance(size, str) or not (match := re.fullmatch(pattern, size.lower())):
        raise ConfigError(f"{name} must be a number of bytes or a size like '256MB', got {size!r}")
    return int(float(match[1]) * (1 << 10 * " kmgt".index(match[2] or " ")))


def checked_count(name: str, value: Any, minimum: int, maximum: int | None = None) -> int:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or value < minimum or (maximum is not None and value > maximum):
        limits = f"at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
        raise ConfigError(f"{name} must be a whole number, {limits}, got {value!r}")
    return int(value)


def _checked(name: str, value: Any) -> Any:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if name in _MINIMUM_SIZES:
        size = parse_size(name, value)
        _require(size >= _MINIMUM_SIZES[name], name, f"{_MINIMUM_SIZES[name]} bytes or more", value)
        return size
    if name in _MINIMUM_COUNTS:
        return checked_count(name, value, _MINIMUM_COUNTS[name])
    if name in _SHARES:
        zero, one = _SHARES[name]
        valid = is_number and (0 < value < 1 or (zero and value == 0) or (one and value == 1))
        limits = f"{'from' if zero else 'above'} 0 and {'up to' if one else 'below'} 1"
        _require(valid, name, f"a share {limits}", value)
        return float(value)
    if name == "copy_backoff":
        _require(is_number and 0 <= value < float("inf"), name, "a number of seconds", value)
    elif name == "transport":
        _require(value in ("auto", "http"), name, "'auto' or 'http'", value)
    elif name == "output_format":
        _require(isinstance(value, str), name, "a format such as 'jsonl.gz'", value)
    elif name == "codec":
        return codecs.by_name(value).name
    elif name == "tmp":
        return _folders(value)
    else:
        _require(value in (True, False), name, "True or False", value)
    return value


def _folders(value: Any) -> tuple[str, ...]:
    folders = list(value) if isinstance(value, list | tuple) else [value]
    valid = folders and all(isinstance(folder, str | os.PathLike) for folder in folders)
    _require(bool(valid), "tmp", "a folder or a list of folders", value)
    return tuple(os.path.abspath(os.path.expanduser(folder)) for folder in folders)


def _require(valid: bool, name: str, expected: str, value: Any) -> None:
    if not valid:
        raise ConfigError(f"{name} must be {expected}, got {value!r}")
