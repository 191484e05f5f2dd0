"""usage: fastshuffle sort [OPTION]... [FILE]...

Sort the lines of the files, or of standard input, as GNU sort does in the C locale.
Files whose names end in .gz, .bz2, .xz, .zst or .lz4 are read and written compressed.

order:
  -k, --key=START[,END]         a key; each position is FIELD[.CHARACTER][LETTERS],
                                where the letters are any of b, f, g, h, n and r
  -t, --field-separator=BYTE    by default, a field starts at a run of blanks
  -b, --ignore-leading-blanks
  -f, --ignore-case
  -g, --general-numeric-sort    floating-point numbers, such as 1e-3
  -h, --human-numeric-sort      sizes, such as 2K and 1G
  -n, --numeric-sort            decimals of any length
  -r, --reverse
  -s, --stable                  keep lines with equal keys in input order
  -u, --unique                  keep only the first of the lines with equal keys

action:
  -c, --check                   report the first line that is out of order
  -C, --check=quiet             the same, by the exit status alone
  -m, --merge                   merge files that are sorted already
  -o, --output=FILE             may be one of the inputs
  -z, --zero-terminated         lines end in NUL

resources:
  -S, --buffer-size=SIZE        memory for the whole sort, such as 256M or 20%
  -T, --temporary-directory=DIR may be repeated
      --parallel=N              threads; by default, one for each core
      --codec=NAME              compresses spills: none, lz4, zstd...
      --set=NAME=VALUE          any other setting
      --progress                show progress on standard error
      --stats                   print a summary on standard error
      --report=FILE             write an HTML page about the sort

The exit status is 0, or 1 if a check finds disorder, or 2 after an error.
"""

import os
import re
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from getopt import GetoptError, gnu_getopt

from fastshuffle import __version__
from fastshuffle._core.line_order import LineOrder
from fastshuffle.cli.options import account_for, settings_of
from fastshuffle.config import Config, configure
from fastshuffle.errors import ConfigError
from fastshuffle.shuffle import budget
from fastshuffle.text.feed import input_files
from fastshuffle.text.keys import LETTERS, parse_keys

ERROR_STATUS = 2
_DISORDER_STATUS = 1
_FREE_THREADS = 3  # The fixed overhead of a process has room for their small buffers.

_LETTERS_OF = {
    "buffer-size=": "S",
    "check": "c",
    "field-separator=": "t",
    "general-numeric-sort": "g",
    "human-numeric-sort": "h",
    "ignore-case": "f",
    "ignore-leading-blanks": "b",
    "key=": "k",
    "merge": "m",
    "numeric-sort": "n",
    "output=": "o",
    "reverse": "r",
    "stable": "s",
    "temporary-directory=": "T",
    "unique": "u",
    "zero-terminated": "z",
}
_LONG_ONLY = ("codec=", "help", "parallel=", "progress", "report=", "set=", "stats", "version")
_CHECKS = {"--check=diagnose-first": "-c", "--check=quiet": "-C", "--check=silent": "-C"}

# The values given for each flag, under its letter if it has one.
Flags = dict[str, list[str]]


def main(argv: Sequence[str]) -> int:
    flags, names = _parse(argv)
    if "help" in flags or "version" in flags:
        print(__doc__ if "help" in flags else f"fastshuffle {__version__}\n", end="")
        return 0
    for action, others in (("c", "Co"), ("C", "o"), *((a, ("stats", "report")) for a in "cCm")):
        for other in others:
            if action in flags and other in flags:
                dashes = "-" * min(len(other), 2)
                raise ConfigError(f"options -{action} and {dashes}{other} are incompatible")
    order, target = _order(flags), _only(flags, "o")
    arguments = _job_arguments(flags)
    if "c" in flags or "C" in flags:
        return _check(names, order, quiet="C" in flags)
    files, config = input_files(names), _config(arguments, flags)
    if "m" in flags:
        from fastshuffle.text.presorted import merge_lines

        merge_lines(files, order, target, config)
        return 0
    from fastshuffle.text.sorting import sort_lines

    with sort_lines(files, order, target, config) as result:
        account_for(result, arguments)
    return 0


def _parse(argv: Sequence[str]) -> tuple[Flags, list[str]]:
    letters = {name.rstrip("="): letter for name, letter in _LETTERS_OF.items()}
    short = "C" + "".join(letter + ":" * ("=" in name) for name, letter in _LETTERS_OF.items())
    try:
        words = [_CHECKS.get(word, word) for word in argv]  # getopt has no optional values.
        options, names = gnu_getopt(words, short, [*_LETTERS_OF, *_LONG_ONLY])
    except GetoptError as error:
        cause = error.msg.replace("not recognized", "is not supported")
        raise ConfigError(f"{cause}: see fastshuffle sort --help") from None
    flags = defaultdict(list)
    for option, value in options:
        name = option.lstrip("-")
        flags[letters.get(name, name)].append(value)
    return dict(flags), names or ["-"]


def _only(flags: Flags, letter: str) -> str | None:
    if letter not in flags:
        return None
    first, *others = dict.fromkeys(flags[letter])
    if others:
        raise ConfigError(f"-{letter} is given as both {first!r} and {others[0]!r}")
    return first


def _order(flags: Flags) -> LineOrder:
    separator = None
    if (given := _only(flags, "t")) is not None:
        separator = b"\0" if given == r"\0" else os.fsencode(given)
        if len(separator) != 1:
            raise ConfigError(f"-t takes one byte, got {given!r}")
    return LineOrder(
        parse_keys(flags.get("k", ()), "".join(each for each in LETTERS if each in flags)),
        separator=separator,
        terminator=b"\0" if "z" in flags else b"\n",
        reverse="r" in flags,
        stable="s" in flags,
        unique="u" in flags,
    )


def _job_arguments(flags: Flags) -> Namespace:
    """Give the resource flags the names that they have in the other commands."""
    last = {name: values[-1] for name, values in flags.items()}
    return Namespace(
        memory=max(map(_memory_bytes, flags.get("S", ())), default=None),
        workers=None,
        tmp=flags.get("T"),
        codec=last.get("codec"),
        overwrite=None,
        progress="progress" in flags,
        set=flags.get("set", ()),
        stats="stats" in flags,
        report=last.get("report"),
    )


def _config(arguments: Namespace, flags: Flags) -> Config:
    config = configure(None, settings_of(arguments))
    if "parallel" not in flags:
        return config
    given = flags["parallel"][-1]
    if not re.fullmatch(r"\+?0*[1-9][0-9]{0,17}", given):
        raise ConfigError(f"--parallel takes a number of threads, got {given!r}")
    fed = budget.total_memory(config) // budget.MIN_WORKER_BYTES
    threads = min(int(given), max(fed, _FREE_THREADS))
    return replace(config, workers=threads if threads > 1 else 0)


def _memory_bytes(size: str) -> int:
    """Like GNU sort, count in KiB unless told otherwise, and bring extremes into range."""
    if not (match := re.fullmatch(r"([0-9]{1,30})(?:([kmgtpe])(?:i?b)?|([b%]))?", size.lower())):
        raise ConfigError(f"-S takes a size such as 256M or 20%, got {size!r}")
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    unit = match[2] or match[3] or "k"
    scale = physical // 100 if unit == "%" else 1024 ** "bkmgtpe".index(unit)
    return min(max(int(match[1]) * int(scale), budget.MIB), physical)


def _check(names: Sequence[str], order: LineOrder, quiet: bool) -> int:
    from fastshuffle.text.presorted import find_disorder

    if len(names) > 1 or len(files := input_files(names)) > 1:
        raise ConfigError("a check takes one file")
    if (found := find_disorder(files[0], order)) is None:
        return 0
    if not quiet:
        place = os.fsencode(f"fastshuffle sort: {names[0]}:{found[0]}: disorder: ")
        sys.stderr.buffer.write(place + found[1])
    return _DISORDER_STATUS
