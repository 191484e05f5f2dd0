"""Parses the command line, and turns errors into one message and an exit status."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from fastshuffle import __version__
from fastshuffle.errors import ShuffleError

# Each is a module here with `add_arguments(parser)` and `run(arguments) -> int`, or with
# `main(argv) -> int` if it has a grammar of its own. It may set ERROR_STATUS.
_COMMANDS = {
    "run": "run a job whose mapper and reducer are in a Python file",
    "sort": "sort lines, as GNU sort does in the C locale",
    "stream": "run a Hadoop Streaming job",
    "mrjob": "run an mrjob job",
    "inspect": "list and verify a map output",
    "serve": "serve map outputs to readers on other machines",
}


class _Terminated(BaseException):
    pass


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    if not argv or argv[0] not in _COMMANDS:
        _top_parser().parse_args(argv)
    command = import_module(f"fastshuffle.cli.{argv[0]}")
    signal.signal(signal.SIGTERM, _terminate)
    try:
        if hasattr(command, "main"):
            return int(command.main(argv[1:]))
        parser = argparse.ArgumentParser(f"fastshuffle {argv[0]}", description=command.__doc__)
        command.add_arguments(parser)
        return int(command.run(parser.parse_intermixed_args(argv[1:])))
    except ShuffleError as error:
        message = "\n  ".join([str(error), *getattr(error, "__notes__", ())])
        print(f"fastshuffle {argv[0]}: {message}", file=sys.stderr)
        return int(getattr(command, "ERROR_STATUS", 1))
    except MemoryError as error:
        print(f"fastshuffle {argv[0]}: {str(error) or 'out of memory'}", file=sys.stderr)
        return int(getattr(command, "ERROR_STATUS", 1))
    except BrokenPipeError:
        return _die_of(signal.SIGPIPE)
    except KeyboardInterrupt:
        return _die_of(signal.SIGINT)
    except _Terminated:
        return _die_of(signal.SIGTERM)


def _top_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("fastshuffle", description="The MapReduce shuffle.")
    parser.add_argument("--version", action="version", version=f"fastshuffle {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _terminate(*_: object) -> None:
    raise _Terminated


def _die_of(number: signal.Signals) -> int:
    """Having cleaned up, end as the signal would have, which is what shells look for."""
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
