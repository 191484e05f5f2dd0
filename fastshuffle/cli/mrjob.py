"""Run an mrjob job as `python JOB.py ARGS` would, on every core and in bounded memory."""

import argparse
import gc
import os
import runpy
import sys
from collections.abc import Sequence

from fastshuffle.errors import ConfigError


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("fastshuffle mrjob", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--memory", metavar="SIZE", help="for all sorting (default: 64MB for each worker)")
    add("--workers", type=int, metavar="N", help="tasks at once (default: mrjob's --num-cores)")
    add("--codec", help="compresses spills and map outputs: none, lz4, zstd...")
    # Unlike REMAINDER after a positional, this keeps a `--` among the job's arguments.
    add("job", metavar="JOB.py", nargs=argparse.PARSER, help="then its own options and inputs")
    settings = vars(parser.parse_args(argv))
    script, *arguments = settings.pop("job")
    if not os.path.isfile(script):
        raise ConfigError(f"cannot read the job {script}: there is no such file")
    # mrjob loads hundreds of modules. Never scanning them pays for a small job's processes.
    gc.disable()
    try:
        from fastshuffle.backends.mrjob import install
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"cannot import mrjob ({error}): in a clone of fastshuffle, run pip install '.[mrjob]'"
        ) from error
    finally:
        gc.freeze()
        gc.enable()
    script = os.path.abspath(script)
    sys.argv[:] = script, *arguments
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    with install(**settings):
        runpy.run_path(script, run_name="__main__")
    return 0
