"""Decides whether measurements meet a workload's target and the memory promise."""

from typing import NamedTuple

from bench.compare import Measurement, fastest
from bench.workload import Overhead, Speedup, Workload

ALLOWANCE_MIB = 50  # For each process, above `memory`.


class Verdict(NamedTuple):
    target: str
    measured: str
    met: bool | None  # None when a contender that it needs did not run.


def judge(workload: Workload, results: list[Measurement]) -> list[Verdict]:
    ours = fastest(results, "ours")
    if ours is None:
        return []
    if isinstance(workload.target, Overhead):
        verdicts = [_overhead(workload.target, ours, results)]
    else:
        stated = [peer.name for peer in workload.peers if not peer.extra]
        verdicts = _speedup(workload.target, stated, ours, results)
    if not ours.checked:
        verdicts.append(Verdict("output equals another's", "no other ran", None))
    if workload.ours.memory_mib is None:
        return verdicts
    limit = workload.ours.memory_mib + ALLOWANCE_MIB * ours.processes
    memory = Verdict(f"memory within {limit} MiB", f"{ours.peak_mib:.0f}", ours.peak_mib <= limit)
    return [*verdicts, memory]


def _overhead(target: Overhead, ours: Measurement, results: list[Measurement]) -> Verdict:
    wording = f"under {target.seconds * 1000:.0f} ms above the floor"
    floor = fastest(results, "floor")
    if floor is None:
        return Verdict(wording, "the floor did not run", None)
    above = ours.seconds - floor.seconds
    return Verdict(wording, f"{above * 1000:.0f} ms", above < target.seconds)


def _speedup(
    target: Speedup, stated: list[str], ours: Measurement, results: list[Measurement]
) -> list[Verdict]:
    ran = {result.name for result in results}
    absent = ", ".join(name for name in stated if name not in ran)
    peer = fastest(results, "peer")
    if peer is None:
        return [Verdict(f"{target.times:.2f}x", f"{absent} did not run", None)]
    wording = f"{target.times:.2f}x {peer.name}"
    speedup = peer.seconds_per_byte / ours.seconds_per_byte
    if absent and speedup >= target.times:
        verdicts = [Verdict(wording, f"{speedup:.2f}x, but {absent} did not run", None)]
    else:
        verdicts = [Verdict(wording, f"{speedup:.2f}x", speedup >= target.times)]
    if target.memory_growth:
        growth = ours.peak_mib / peer.peak_mib
        wording = f"memory at most {target.memory_growth:.2f}x {peer.name}"
        verdicts.append(Verdict(wording, f"{growth:.2f}x", growth <= target.memory_growth))
    return verdicts
