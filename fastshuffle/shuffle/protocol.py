"""The messages of a fetch, as docs/protocol.md describes them. Does no I/O."""

import json
from collections.abc import Sequence

from fastshuffle.errors import ConfigError

Range = tuple[str, int, int]
"""The file name of a map output, an offset and a length."""

PATH = "/v1/ranges"
JOB_HEADER = "Fastshuffle-Job"
NONCE_HEADER = "Fastshuffle-Nonce"
PROOF_HEADER = "Fastshuffle-Proof"
STATUSES_HEADER = "Fastshuffle-Statuses"

FOUND, MISSING, SHORT = "F", "M", "S"

MAX_RANGES = 1024
MAX_REQUEST_BYTES = 2 << 20  # Holds MAX_RANGES names of 255 bytes, however JSON escapes them.


def encode_ranges(ranges: Sequence[Range]) -> bytes:
    """Return the body of a request."""
    _check(ranges)
    return json.dumps(ranges, separators=(",", ":")).encode()


def decode_ranges(body: bytes) -> list[Range]:
    """Return the ranges that a request asks for, or raise ValueError."""
    ranges: list[Range] = json.loads(body)
    if not isinstance(ranges, list) or len(ranges) > MAX_RANGES:
        raise ValueError(f"a request is a list of at most {MAX_RANGES} ranges")
    _check(ranges)
    return ranges


def _check(ranges: Sequence[object]) -> None:
    for item in ranges:
        match item:
            case (str(), int(offset), int(length)) if offset >= 0 and length >= 0:
                pass
            case _:
                raise ConfigError(f"a range is (name, offset >= 0, length >= 0), not {item!r:.300}")
