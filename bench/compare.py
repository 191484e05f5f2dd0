"""Runs a workload's contenders in turn and holds their outputs against each other."""

import statistics
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bench import process
from bench.contenders.saving import SAMPLE_VARIABLE
from bench.digests import Agreement, size_bytes
from bench.workload import Contender, Files, Workload

Role = Literal["ours", "peer", "extra", "floor", "reference"]


@dataclass(frozen=True)
class Plan:
    data: Path
    scale: float = 1
    runs: int = 3
    peers: frozenset[str] = frozenset()  # Names, "all" or "fastest". Empty: the target's peers.
    ours: bool = True
    cold: bool = False

    def wants(self, peer: Contender) -> bool:
        if self.peers <= {"fastest"}:
            return not peer.extra
        return bool(self.peers & {"all", peer.name})


@dataclass
class Measurement:
    name: str
    role: Role
    input_bytes: int
    runs_seconds: list[float] = field(default_factory=list)
    peak_mib: float = 0
    processes: int = 0
    checked: bool = False  # Its output equalled another contender's.

    @property
    def seconds(self) -> float:
        return statistics.median(self.runs_seconds)

    @property
    def seconds_per_byte(self) -> float:
        return self.seconds / self.input_bytes


def line_up(workload: Workload, plan: Plan) -> list[tuple[Contender, Role]]:
    wanted: list[tuple[Contender, Role]] = [(each, "reference") for each in workload.references]
    if plan.ours:
        wanted.append((workload.ours, "ours"))
    wanted += [(p, "extra" if p.extra else "peer") for p in workload.peers if plan.wants(p)]
    if workload.floor:
        wanted.append((workload.floor, "floor"))
    present = []
    for contender, role in wanted:
        if missing := contender.missing() + (contender.input or workload.input).missing():
            print(f"  skipped {contender.name}: not installed: {', '.join(missing)}")
        else:
            present.append((contender, role))
    return present


def input_path(workload: Workload, contender: Contender, plan: Plan) -> Path:
    return (contender.input or workload.input).make(plan.data, plan.scale)


def compare(workload: Workload, plan: Plan) -> list[Measurement]:
    """Warm up, time, and check every output. Raises BenchError on a failure or a mismatch."""
    agreement = Agreement(workload.digest)

    def run(contender: Contender, result: Measurement, warm_up: bool) -> None:
        sample = workload.sampled and not warm_up
        source = input_path(workload, contender, plan)
        with tempfile.TemporaryDirectory(prefix="run-", dir=plan.data) as name:
            folder = Path(name)
            files = Files(source, folder / "output", folder / "scratch")
            files.scratch.mkdir()
            environment = {"TMPDIR": str(files.scratch), SAMPLE_VARIABLE: "1" if sample else ""}
            launch = contender.command(files), environment, folder / "log"
            # Memory is sampled in the warm-up alone, so that sampling slows no timed run.
            if warm_up:
                result.peak_mib, result.processes = process.peak(*launch)
            else:
                if not plan.cold:
                    files_mib = 2 * result.input_bytes / 2**20  # Scratch and output.
                    process.warm_memory(result.peak_mib + files_mib)
                result.runs_seconds.append(process.seconds(*launch))
            if result.role != "floor":
                agreement.check((source, sample), contender.name, files.output)

    entries = [
        (each, Measurement(each.name, role, size_bytes(input_path(workload, each, plan))))
        for each, role in line_up(workload, plan)
    ]
    for contender, result in entries:
        run(contender, result, warm_up=True)
    entries = [entry for entry in entries if entry[1].role != "reference"]
    results = [result for _, result in entries]
    for _ in range(plan.runs):
        for contender, result in entries:
            run(contender, result, warm_up=False)
        if "fastest" in plan.peers:
            best = fastest([result for _, result in entries], "peer")
            entries = [entry for entry in entries if entry[1].role != "peer" or entry[1] is best]
    for result in results:
        result.checked = result.name in agreement.confirmed
    return results


def fastest(results: list[Measurement], *roles: Role) -> Measurement | None:
    candidates = (result for result in results if result.role in roles)
    return min(candidates, key=lambda result: result.seconds_per_byte, default=None)
