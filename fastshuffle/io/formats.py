"""Works out a file's format and compression from its name."""

from functools import lru_cache
from typing import NamedTuple

from fastshuffle.errors import ConfigError, OutputError

FORMATS = ("lines", "bytes", "csv", "tsv", "jsonl", "parquet")
COMPRESSIONS = ("gz", "bz2", "xz", "zst", "lz4")
DELIMITERS = {"csv": ",", "tsv": "\t"}
_PARQUET_CODECS = {None: "snappy", "gz": "gzip", "zst": "zstd", "lz4": "lz4"}
_ALIASES = {"ndjson": "jsonl", "pq": "parquet", "gzip": "gz", "zstd": "zst"}


class Kind(NamedTuple):
    format: str
    compression: str | None

    @property
    def suffix(self) -> str:
        """What a file's name must end in to be read as this kind."""
        words = (None if self.format in ("lines", "bytes") else self.format, self.compression)
        return "".join(f".{word}" for word in words if word)


def parquet_codec(kind: Kind) -> str:
    if kind.compression not in _PARQUET_CODECS:
        raise OutputError(f"Parquet has no {kind.compression} codec: use gz, zst or lz4")
    return _PARQUET_CODECS[kind.compression]


def kind_of(path: str, stated: str | None = None) -> Kind:
    """Return the kind of `path`. What `stated` says, such as "csv.gz", wins over the name."""
    if "://" in path:  # In "zip://a.csv::all.zip", the first link names the file.
        path = next(link for link in path.split("::") if "://" in link)
    if path.startswith(("http://", "https://")):
        path = path.partition("?")[0]
    suffixes = path.rstrip("/").rpartition("/")[2].partition(".")[2]
    return _kind(suffixes, None if stated is None else str(stated))


@lru_cache  # A folder may have a million files, but few suffixes.
def _kind(suffixes: str, stated: str | None) -> Kind:
    _, format, compression = _parse(suffixes)
    if format not in FORMATS[2:]:
        format = "lines"
    if stated is None:
        return Kind(format, compression)
    rest, stated_format, stated_compression = _parse(stated.removeprefix("."))
    if rest or (stated_format not in FORMATS and (stated_format or not stated_compression)):
        raise ConfigError(
            f"unknown format {stated!r}: use one of {', '.join(FORMATS)}, "
            f"optionally followed by one of .{', .'.join(COMPRESSIONS)}"
        )
    return Kind(stated_format or format, stated_compression or compression)


def _parse(suffixes: str) -> tuple[list[str], str, str | None]:
    words = [_ALIASES.get(word, word) for word in suffixes.lower().split(".")]
    compression = words.pop() if words[-1] in COMPRESSIONS else None
    return words[:-1], words[-1] if words else "", compression
