"""Prints results as tables and saves them as JSON."""

import contextlib
import json
import platform
import re
import shutil
import subprocess
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import psutil

from bench.compare import Measurement, Plan, fastest
from bench.contenders.cores import CORES
from bench.process import ROOT
from bench.verdicts import Verdict
from bench.workload import Workload

WORDS = {True: "met", False: "MISSED", None: "undecided"}


@dataclass
class Outcome:
    workload: Workload
    results: list[Measurement] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    error: str | None = None


def print_results(results: list[Measurement]) -> None:
    """Print a row for each contender. Speed is per byte, and the fastest peer's is 1."""
    peer = fastest(results, "peer", "extra")
    row = "  {:<24}{:>9}{:>9}{:>10}{:>11}  {}".format
    print(row("", "seconds", "speed", "peak MiB", "processes", "output"))
    for each in results:
        speed = f"{peer.seconds_per_byte / each.seconds_per_byte:.2f}x" if peer else ""
        output = "agrees" if each.checked else "(floor)" if each.role == "floor" else "UNCHECKED"
        figures = f"{each.seconds:.3f}", speed, f"{each.peak_mib:.0f}", each.processes
        print(row(each.name, *figures, output))


def print_verdicts(outcome: Outcome, label: str = "") -> None:
    if outcome.error:
        print(f"  {label:<30}FAILED     {outcome.error.splitlines()[0]}")
    for verdict in outcome.verdicts:
        print(f"  {label:<30}{WORDS[verdict.met]:<11}{verdict.target}: {verdict.measured}")
        label = ""


def save(outcomes: list[Outcome], plan: Plan, folder: Path) -> Path:
    now = datetime.now(UTC)
    document = {
        "date": now.isoformat(timespec="seconds"),
        "scale": plan.scale,
        "runs": plan.runs,
        "hardware": _hardware(),
        "versions": _versions([outcome.workload for outcome in outcomes]),
        "workloads": {
            outcome.workload.name: {
                "summary": outcome.workload.summary,
                "error": outcome.error,
                "contenders": [asdict(r) | {"seconds": r.seconds} for r in outcome.results],
                "verdicts": [verdict._asdict() for verdict in outcome.verdicts],
            }
            for outcome in outcomes
        },
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{now:%Y%m%d-%H%M%S-%f}.json"
    path.write_text(json.dumps(document, indent=2) + "\n")
    return path


def _hardware() -> dict[str, object]:
    processor = platform.processor()
    with contextlib.suppress(OSError, StopIteration), open("/proc/cpuinfo") as lines:
        model = next(line for line in lines if line.startswith("model name"))
        processor = model.partition(":")[2].strip()
    memory_mib = psutil.virtual_memory().total >> 20
    system = platform.platform()
    return {"processor": processor, "cores": CORES, "memory_mib": memory_mib, "system": system}


def _versions(workloads: list[Workload]) -> dict[str, str | None]:
    commit = _first_line("git", "-C", str(ROOT), "describe", "--always", "--dirty")
    versions = {"python": platform.python_version(), "fastshuffle": commit}
    contenders = [each for w in workloads for each in (w.ours, *w.peers, *w.references)]
    for module in sorted({"numpy"}.union(*(each.modules for each in contenders))):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[module] = metadata.version(module)
    for program in sorted({program for each in contenders for program in each.programs}):
        number = re.search(r"\d+(\.\d+)+", _first_line(program, "--version") or "")
        versions[program] = number and number[0]
    return versions


def _first_line(*command: str) -> str | None:
    if shutil.which(command[0]) is None:
        return None
    return subprocess.run(command, capture_output=True, text=True).stdout.partition("\n")[0] or None
