"""Run an mrjob job as `python JOB.py ARGS` would, on every core and in bounded memory."""

import argparse
import gc
import os
import runpy
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from fastshuffle.cli.options import settings_of
from fastshuffle.errors import ConfigError

_DEFERRED = {"distutils.spawn": "find_executable", "distutils.version": "LooseVersion"}


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("fastshuffle mrjob", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--memory", metavar="SIZE", help="for all sorting (default: 64MB for each worker)")
    add("--workers", type=int, metavar="N", help="tasks at once (default: mrjob's --num-cores)")
    add("--codec", help="compresses spills and map outputs: none, lz4, zstd...")
    add("--tmp", action="append", metavar="FOLDER", help="for spills; may be repeated")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="any other setting")
    parser.set_defaults(overwrite=None, progress=None)
    # Unlike REMAINDER after a positional, this keeps a `--` among the job's arguments.
    add("job", metavar="JOB.py", nargs=argparse.PARSER, help="then its own options and inputs")
    options = parser.parse_args(argv)
    script, *arguments = options.job
    if not os.path.isfile(script):
        raise ConfigError(f"cannot read the job {script}: there is no such file")
    try:
        with _quick_imports():
            import mrjob.job  # noqa: F401
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"cannot import mrjob ({error}): in a clone of fastshuffle, run pip install '.[mrjob]'"
        ) from error
    from fastshuffle.backends.mrjob import install

    script = os.path.abspath(script)
    sys.argv[:] = script, *arguments
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    with install(**settings_of(options)):
        runpy.run_path(script, run_name="__main__")
    return 0


@contextmanager
def _quick_imports() -> Iterator[None]:
    """Shorten mrjob's start by about what a small job spends on forks.

    It imports distutils, and so all of setuptools, for two names that few jobs reach.
    """
    stand_ins = {} if "distutils" in sys.modules else _DEFERRED
    for module, name in stand_ins.items():
        sys.modules[module] = ModuleType(module)
        setattr(sys.modules[module], name, partial(_call, module, name))
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for module in stand_ins:
            del sys.modules[module]


def _call(module: str, name: str, *arguments: Any, **keywords: Any) -> Any:
    return getattr(import_module(module), name)(*arguments, **keywords)
