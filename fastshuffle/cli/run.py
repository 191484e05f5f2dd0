"""Run the job in a Python file.

The file defines `mapper`, and may define `combiner`, `reducer`, `partitioner` and `order`.
"""

import argparse
import os
import sys
from dataclasses import replace
from types import ModuleType
from typing import Any

from fastshuffle._core.formatter import JsonFormatter, LineFormatter
from fastshuffle.cli.options import account_for, add_job_options, client_of, settings_of
from fastshuffle.config import configure
from fastshuffle.errors import ConfigError
from fastshuffle.io.source import read
from fastshuffle.job.mapreduce import mapreduce
from fastshuffle.job.result import Result

_CALLBACKS = "mapper", "combiner", "reducer", "partitioner", "order"
_FORMATTERS = {"lines": LineFormatter, "jsonl": JsonFormatter}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("job", metavar="JOB.py")
    add("inputs", nargs="+", metavar="INPUT", help="files, folders, globs, URLs, or - for stdin")
    add("-o", "--output", help="a file, or a folder if it ends in / (default: standard output)")
    add("--format", help="of the input: lines, bytes, csv, tsv, jsonl or parquet")
    add("--encoding", default="utf-8", help="of the input (default: %(default)s)")
    add("--errors", default="strict", help="for bytes that do not decode: replace, ignore...")
    add("--output-format", metavar="FORMAT", help="such as jsonl.gz (default: from the name)")
    add("--partitions", type=int, metavar="N", help="parts of the result (default: by input size)")
    add("--sort", action="store_true", help="order keys across the whole output")
    add_job_options(parser)


def run(arguments: argparse.Namespace) -> int:
    callbacks = _load(arguments.job)
    paths = ["/dev/stdin" if path == "-" else path for path in arguments.inputs]
    source = read(paths, arguments.format, arguments.encoding, arguments.errors)
    config = configure(None, settings_of(arguments))
    format = arguments.output_format or config.output_format
    config = replace(config, output_format=format if arguments.output else None)
    if not arguments.output and (format or "lines") not in _FORMATTERS:
        raise ConfigError(f"standard output takes {' or '.join(_FORMATTERS)}: name a file with -o")
    options = {name: getattr(arguments, name) for name in ("partitions", "sort", "output")}
    with (
        client_of(arguments) as client,
        mapreduce(source, client=client, config=config, **callbacks, **options) as result,
    ):
        if not arguments.output:
            _print(result, format or "lines")
        account_for(result, arguments)
    return 0


def _load(path: str) -> dict[str, Any]:
    """Run the file as a module that nobody can import, so that its code travels to workers."""
    try:
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec")
    except OSError as error:
        raise ConfigError(f"cannot read the job {path}: {error.strerror}") from None
    module = sys.modules["__job__"] = ModuleType("__job__")
    module.__file__ = os.path.abspath(path)
    sys.path.insert(0, os.path.dirname(module.__file__))
    try:
        exec(code, vars(module))
    finally:
        del sys.modules["__job__"]
    if not hasattr(module, "mapper"):
        raise ConfigError(f"the job {path} defines no `mapper`")
    return {name: getattr(module, name) for name in _CALLBACKS if hasattr(module, name)}


def _print(result: Result, format: str) -> None:
    sys.stdout.flush()
    formatter = _FORMATTERS[format](sys.stdout.buffer.write)
    for batch in result.batches():
        formatter.write(batch)
    formatter.flush()
    sys.stdout.buffer.flush()
