"""Run a Hadoop Streaming job, given the arguments that follow `hadoop jar hadoop-streaming.jar`."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from typing import NoReturn

from fastshuffle import errors
from fastshuffle.cli.options import account_for, add_job_options, client_of, settings_of
from fastshuffle.job.running import run_job
from fastshuffle.text.streaming.properties import Properties, read_xml
from fastshuffle.text.streaming.request import prepare
from fastshuffle.text.streaming.shipping import MissingFileError

_IGNORED = "-jt", "-libjars", "-mapdebug", "-reducedebug"
_IGNORED_FLAGS = "-background", "-verbose"
# Hadoop's statuses for a job that does not start. One that fails later ends with 1.
_STATUSES = (
    (MissingFileError, 2),
    (errors.ConfigError, 3),
    (errors.OutputExistsError, 4),
    (errors.ShuffleError, 5),
)
ERROR_STATUS = 1


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"{self.prog}: {message}\nTry `{self.prog} -help`.\n")


def main(argv: Sequence[str]) -> int:
    options = _parser().parse_args(_separate_definitions(argv))
    try:
        request = prepare(options, _properties(options), settings_of(options))
    except errors.ShuffleError as error:
        message = str(error).replace("set overwrite=True", "add --overwrite")
        print(f"fastshuffle stream: {message}", file=sys.stderr)
        return next(status for kind, status in _STATUSES if isinstance(error, kind))
    unused = [name for name in (*_IGNORED, *_IGNORED_FLAGS) if getattr(options, name[1:])]
    if ignored := [*unused, *request.ignored]:
        print(f"fastshuffle stream: no effect here: {', '.join(ignored)}", file=sys.stderr)
    with (
        client_of(options) as client,
        run_job(request.job, [request.input], request.config, client) as result,
    ):
        request.job.amend(result)
        _print_user_counters(result.counters)
        account_for(result, options)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("fastshuffle stream", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("-help", "-info", action="help", help=argparse.SUPPRESS)

    def repeatable(*names: str, metavar: str, help: str, nargs: str | None = None) -> None:
        action = "extend" if nargs else "append"
        add(*names, action=action, nargs=nargs, default=[], metavar=metavar, help=help)

    add("-input", action="extend", nargs="+", required=True, metavar="PATH", help="or a glob")
    add("-output", required=True, metavar="FOLDER", help="must not exist")
    add("-mapper", metavar="COMMAND", help="split at spaces and quotes, and run without a shell")
    add("-combiner", metavar="COMMAND")
    add("-reducer", metavar="COMMAND", help="or aggregate, or NONE")
    add("-numReduceTasks", metavar="N", help="1 by default")
    add("-partitioner", metavar="CLASS", help="KeyFieldBasedPartitioner")
    add("-inputformat", metavar="CLASS", help="TextInputFormat, KeyValueText... or NLine...")
    add("-outputformat", metavar="CLASS", help="TextOutputFormat")
    add("-lazyOutput", action="store_true", help="make no file for an empty part")
    repeatable("-D", "-jobconf", metavar="NAME=VALUE", help="a Hadoop property")
    repeatable("-conf", metavar="FILE", help="properties in Hadoop's XML")
    repeatable("-cmdenv", metavar="NAME=VALUE", help="a variable for the commands")
    shipping = {"metavar": "PATH[#NAME],...", "nargs": "+"}
    repeatable("-files", "-file", "-cacheFile", help="put in each task's folder", **shipping)
    repeatable("-archives", "-cacheArchive", help="unpacked there", **shipping)
    for name in "-io", "-fs", "-inputreader", *_IGNORED:
        add(name, help=argparse.SUPPRESS)
    for name in _IGNORED_FLAGS:
        add(name, action="store_true", help=argparse.SUPPRESS)
    add_job_options(parser)
    return parser


def _separate_definitions(argv: Sequence[str]) -> list[str]:
    """Part -Dname=value in two: argparse misreads it when the value holds a space."""
    return [
        part
        for word in argv
        for part in (("-D", word[2:]) if word.startswith("-D") and word[2:] else (word,))
    ]


def _properties(options: argparse.Namespace) -> Properties:
    if options.inputreader:
        raise errors.ConfigError("-inputreader is not supported: records are lines")
    if options.io not in (None, "text"):
        raise errors.ConfigError(f"-io {options.io} is not supported: records are lines of text")
    if options.fs not in (None, "local", "file:///"):
        raise errors.ConfigError("-fs is not supported: give each remote path as a full URL")
    pairs = [pair for path in options.conf for pair in read_xml(path)]
    for definition in options.D:
        name, equals, value = definition.partition("=")
        if not name or not equals:
            raise errors.ConfigError(f"-D takes NAME=VALUE, got {definition!r}")
        pairs.append((name.strip(), value))
    if options.numReduceTasks is not None:
        pairs.append(("mapreduce.job.reduces", options.numReduceTasks))
    return Properties(pairs)


def _print_user_counters(counters: Counter[str]) -> None:
    for name in sorted(name for name in counters if "," in name):
        print(f"counter {name}={counters[name]}", file=sys.stderr)
