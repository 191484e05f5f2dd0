"""A seeded pass over each parser. FASTSHUFFLE_FUZZ=100 makes it a hundred times as long."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CASES = {
    "stored.blocks": 300,
    "stored.index": 300,
    "stored.keys_and_values": 1500,
    "stored.columns": 200,
    "text.sort_keys": 1000,
    "text.streaming_keys": 1000,
    "text.csv_cuts": 300,
    "wire.replies": 150,
}


@pytest.mark.parametrize("target", CASES)
def test_bad_bytes_are_refused_or_read(tmp_path, target):
    count = CASES[target] * int(os.environ.get("FASTSHUFFLE_FUZZ", 1))
    path = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, "-m", "fuzz.campaign", target, "0", str(count)],
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(path), "TMPDIR": str(tmp_path)},
    )
    tried = done.stdout.split()
    assert (done.returncode, len(tried)) == (0, count), f"case {tried[-1:]}\n{done.stderr}"
