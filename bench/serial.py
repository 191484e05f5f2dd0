"""Measures the work that no added core shares, and what it implies for 64 cores."""

import argparse
import json
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from bench import process
from bench.datasets.records import RANDOM
from bench.datasets.text import CLICKS, MB
from bench.digests import BenchError
from bench.inputs import Input
from bench.options import add_common_options

CORES = 64
MEGABYTES = 100, 300, 1000
# The programs of bench.contenders.driver_alone.
PROGRAMS = {
    "folder": ("a job with a Python reducer, into a folder", CLICKS),
    "file": ("the same job into one file", CLICKS),
    "sort": ("the sort command", RANDOM),
}
SERIAL_STAGES = "before", "between", "beside", "after"
ROW = ("  " + "{:>9}" * 9).format

Seconds = dict[str, float]


def measure(program: str, source: Path, runs: int) -> Seconds:
    """Return each stage's median, after a warm-up."""
    timings = []
    for _ in range(1 + runs):
        with tempfile.TemporaryDirectory(prefix="run-", dir=source.parent) as name:
            module = "bench.contenders.driver_alone"
            output, timing = Path(name, "output"), Path(name, "timing.json")
            command = [sys.executable, "-m", module, source, output, program, timing]
            process.seconds(command, {"TMPDIR": name}, Path(name, "log"))
            timings.append(json.loads(timing.read_text()))
    return {stage: statistics.median(each[stage] for each in timings[1:]) for stage in timings[0]}


def speedup(serial: float, in_tasks: float) -> float:
    """Amdahl's law."""
    return (serial + in_tasks) / (serial + in_tasks / CORES)


def study(program: str, source: Input, options: argparse.Namespace) -> None:
    print(ROW("MB", "tasks", "in tasks", *SERIAL_STAGES, "serial", f"{CORES} cores"))
    gigabytes, serial, in_tasks = [], [], []
    for megabytes in MEGABYTES:
        path = replace(source, size=megabytes * MB).make(options.data.resolve(), options.scale)
        seconds = measure(program, path, options.runs)
        gigabytes.append(path.stat().st_size / 1e9)
        serial.append(sum(seconds[stage] for stage in SERIAL_STAGES))
        in_tasks.append(seconds["in tasks"])
        figures = in_tasks[-1], *map(seconds.get, SERIAL_STAGES), serial[-1]
        cells = f"{gigabytes[-1] * 1000:.0f}", f"{seconds['tasks']:.0f}"
        gain = f"{speedup(serial[-1], in_tasks[-1]):.1f}x"
        print(ROW(*cells, *(f"{figure:.3f}" for figure in figures), gain), flush=True)
    growth, fixed = statistics.linear_regression(gigabytes, serial)
    work = in_tasks[-1] / gigabytes[-1]
    limit = speedup(max(growth, 0), work)
    print(f"  Serial: {fixed:.3f} s, and {growth:.3f} s a GB against {work:.2f} s a GB in tasks.")
    print(f"  On a large input, {CORES} cores can be at most {limit:.1f}x as fast as one.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.serial", description=__doc__)
    add_common_options(parser)
    options = parser.parse_args()
    process.compile_package()
    try:
        for program, (summary, source) in PROGRAMS.items():
            print(f"\n{summary}")
            study(program, source, options)
    except BenchError as error:
        print(f"  FAILED: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
