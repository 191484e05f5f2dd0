"""The options that the harness's commands share."""

import argparse
import math
import os
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent


def _positive(kind: type) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"must be above 0, got {text}")
        return kind(text)

    return number


def add_common_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--scale", type=_positive(float), default=1, metavar="F", help="multiplies inputs' sizes")
    add("--runs", type=_positive(int), default=3, metavar="N", help="timed runs (default 3)")
    add(
        "--data",
        type=Path,
        default=os.environ.get("BENCH_DATA") or HERE / "data",
        metavar="DIR",
        help="holds inputs, outputs and scratch (default: $BENCH_DATA, or bench/data)",
    )
