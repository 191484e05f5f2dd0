"""Numbers and users' text, put for people to read."""

import html

_UNITS = "B", "KB", "MB", "GB", "TB"


def size(size_bytes: float) -> str:
    """Units are powers of 1024, as in the settings."""
    power = min(max(int(size_bytes).bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    scaled = size_bytes / 1024**power
    return f"{scaled:,.{int(power > 0 and scaled < 100)}f} {_UNITS[power]}"


def size_setting(size_bytes: float) -> str:
    """Round up to a power of two, written as a setting takes it."""
    bits = (max(int(size_bytes), 1) - 1).bit_length()
    power = min(bits // 10, len(_UNITS) - 1)
    return f"{1 << bits - 10 * power}{_UNITS[power]}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.2f} s"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def printable(text: str, limit: int = 120) -> str:
    """Shorten `text`, and spell out what would steer a terminal or reorder a line."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}...{text[-limit // 2 :]}"
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def escaped(text: str, limit: int = 120) -> str:
    return html.escape(printable(text, limit))
