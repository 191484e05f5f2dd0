"""A signal ends a large job within a second, whatever native loop it is in."""

import os
import signal
import subprocess
import sys
import time
from textwrap import dedent

import numpy as np
import pytest

pytestmark = pytest.mark.long

PRELUDE = """
    import os, sys, numpy as np, fastshuffle as fs
    from fastshuffle.cli.main import main
    lines, tmp, out = sys.argv[1:]
    keys = np.random.default_rng(0).integers(1 << 60, size=30_000_000)
    os.write(1, b"ready\\n")
"""
JOBS = {
    "one large buffer": "fs.sort(fs.Columns(keys), memory='4GB', workers=0, tmp=tmp).columns()",
    "threads": "fs.reduce(fs.Columns(keys, 1), 'sum', memory='4GB', tmp=tmp).columns()",
    "a writer that merges": """
        with fs.Writer(out, 64, memory='32MB', merge_factor=8, tmp=tmp) as writer:
            writer.extend(fs.Columns(keys))
    """,
    "a slow codec": """
        with fs.Writer(out, memory='16MB', codec='lzma', tmp=tmp) as writer:
            writer.extend(fs.Columns(keys[:1_500_000]))
    """,
    "workers": "fs.sort(fs.read(lines), output=out, memory='128MB', workers=2, tmp=tmp)",
    "the sort command": "main(['sort', lines, '-o', out, '-S', '4G', '-T', tmp, '-k2'])",
}
MOMENTS = 0.1, 0.3, 0.5, 0.7


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    path = tmp_path_factory.mktemp("latency") / "lines"
    cells = np.random.default_rng(0).integers(97, 123, (12_000_000, 32), np.uint8)
    cells[:, 8], cells[:, -1] = ord(" "), ord("\n")
    cells.tofile(path)
    yield path
    path.unlink()


@pytest.mark.parametrize("job", JOBS)
def test_a_signal_ends_a_large_job_within_a_second(lines, scratch, tmp_path, job):
    def run(number=0, after_seconds=0):
        """Return the time from the start, or from the signal, to the end."""
        code = dedent(PRELUDE) + dedent(JOBS[job])
        command = [sys.executable, "-c", code, lines, scratch, tmp_path / "out"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as script:
            assert script.stdout.readline() == b"ready\n"
            time.sleep(after_seconds)
            start = time.monotonic()
            script.send_signal(number)
            errors = script.communicate()[1]
        seconds = time.monotonic() - start
        assert script.returncode in (0, -number) and errors.count(b"Traceback") <= 1, errors
        (tmp_path / "out").unlink(missing_ok=True)
        assert os.listdir(tmp_path) == ["scratch"] and not os.listdir(scratch)
        return seconds

    whole_seconds = run()
    for number, moment in zip([signal.SIGINT, signal.SIGTERM] * 2, MOMENTS, strict=True):
        assert run(number, moment * whole_seconds) < 1, (number, moment, whole_seconds)
