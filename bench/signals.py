"""Measures how soon Ctrl-C and SIGTERM end large jobs, at moments spread over all phases."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.datasets.records import RANDOM
from bench.datasets.tables import DISTINCT_PAIRS
from bench.datasets.text import CLICKS
from bench.process import ROOT

MOMENTS = 6
JOBS = {
    "a job": (CLICKS, "bench.contenders.sessions.ours {input} {output}"),
    "arrays": (DISTINCT_PAIRS, "bench.contenders.columns.ours {input} {output} sort"),
    "the sort command": (RANDOM, "fastshuffle sort -S 256M {input} -o {output}"),
}


def run(line: str, source: Path, number: int = 0, after_seconds: float = 0) -> float | None:
    """Return the seconds to the end, from the signal if there is one. None if it came too late."""
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        words = [word.format(input=source, output=f"{folder}/out") for word in line.split()]
        process = subprocess.Popen(
            [sys.executable, "-m", *words],
            cwd=ROOT,
            env={**os.environ, "TMPDIR": folder},
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        time.sleep(after_seconds)
        start = time.perf_counter()
        process.send_signal(number)
        status = process.wait()
        seconds = time.perf_counter() - start
        if litter := set(os.listdir(folder)) - {"out"}:
            raise SystemExit(f"{line} left {litter}")
        return seconds if status == -number else None


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.signals", description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("BENCH_DATA", "bench/data"))
    data = parser.parse_args().data.resolve()
    for name, (source, line) in JOBS.items():
        path = source.make(data, 1)
        whole = min(run(line, path) or 0 for _ in range(2))
        for number in signal.SIGINT, signal.SIGTERM:
            moments = [whole * (step + 1) / (MOMENTS + 1) for step in range(MOMENTS)]
            delays = [each for at in moments if (each := run(line, path, number, at))]
            print(f"{name}, {number.name}: at most {max(delays):.2f} s in {len(delays)} tries")


if __name__ == "__main__":
    main()
