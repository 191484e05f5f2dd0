"""The options that commands which run jobs have in common."""

import argparse
import sys
from ast import literal_eval
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from fastshuffle.errors import ConfigError

if TYPE_CHECKING:
    from fastshuffle.job.result import Result


def add_job_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("settings").add_argument
    add("--memory", metavar="SIZE", help="for the whole job, such as 256MB")
    add("--workers", type=int, metavar="N", help="processes; 0 runs the job in this one")
    add("--tmp", action="append", metavar="FOLDER", help="scratch space; may be repeated")
    add("--codec", help="compresses spills and map outputs: none, lz4, zstd...")
    add("--overwrite", action="store_true", default=None, help="replace an existing output")
    add("--progress", action=argparse.BooleanOptionalAction, help="default: on a terminal")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="any other setting")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")
    add("--stats", action="store_true", help="print a summary of the job on standard error")
    add("--report", metavar="FILE", help="write an HTML page about the job")


def account_for(result: "Result", arguments: argparse.Namespace) -> None:
    """Do what --stats and --report ask."""
    if arguments.stats:
        print(result.summary(), file=sys.stderr)
    if arguments.report:
        result.report(arguments.report)


def settings_of(arguments: argparse.Namespace) -> dict[str, Any]:
    names = "memory", "workers", "tmp", "codec", "overwrite", "progress"
    settings = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    for assignment in arguments.set:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise ConfigError(f"--set takes NAME=VALUE, got {assignment!r}")
        settings[name] = value
        with suppress(ValueError, SyntaxError):
            settings[name] = literal_eval(value.title() if value in ("true", "false") else value)
    return settings


@contextmanager
def client_of(arguments: argparse.Namespace) -> Iterator[Any]:
    """Give a Dask client if --scheduler asks for one, or else None."""
    if arguments.scheduler is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(arguments.scheduler, set_as_default=False)
    except (ImportError, OSError, ValueError) as error:
        raise ConfigError(f"cannot use the scheduler {arguments.scheduler}: {error}") from error
    with client:
        yield client
