"""Runs Python programs in processes of their own, as users do."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT))  # The benchmark harness is not installed.

from bench.process import peak  # noqa: E402

OVERHEAD_MIB = 50


def run_python(*arguments, status=0, env=None, **options):
    """Return the finished process, with its output as text."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
        **options,
    )
    assert done.returncode == status, done.stderr
    return done


def run_code(code, *arguments, **options):
    """Return what `python -c code` prints."""
    return run_python("-c", dedent(code), *arguments, **options).stdout


def run_within(memory_mib, folder, code, *arguments):
    """Return what `code` prints, having held its process tree to the memory promise."""
    log = folder / "output.log"
    used = peak([sys.executable, "-c", dedent(code), *map(str, arguments)], {}, log)
    assert used.mib < memory_mib + OVERHEAD_MIB * used.processes, used
    return log.read_text()
