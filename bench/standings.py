"""Finds each workload's newest result among those that were saved."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from bench.compare import Measurement, fastest
from bench.verdicts import Verdict
from bench.workload import Speedup, Workload


class Standing(NamedTuple):
    workload: Workload
    results: list[Measurement]  # Empty if the run failed.
    verdicts: list[Verdict]
    run: dict[str, Any]  # The whole saved document.

    @property
    def ours(self) -> Measurement | None:
        return fastest(self.results, "ours")

    @property
    def peer(self) -> Measurement | None:
        return fastest(self.results, "peer", "extra")

    @property
    def other(self) -> Measurement | None:
        return self.peer or fastest(self.results, "floor")

    @property
    def speed(self) -> float | None:
        """Ours, where the fastest peer's is 1."""
        ours, peer = self.ours, self.peer
        return peer.seconds_per_byte / ours.seconds_per_byte if ours and peer else None

    @property
    def beaten(self) -> bool:
        # A target below 1 marks a peer that is an easier run of our own.
        target = self.workload.target
        return isinstance(target, Speedup) and target.times >= 1 and (self.speed or 1) < 1


def newest(folder: Path, workloads: dict[str, Workload], scale: float = 1) -> list[Standing]:
    """Only runs at `scale` that include ours count. The order is that of `workloads`."""
    found = {}
    for path in sorted(folder.glob("*.json")):  # Names are dates.
        run = json.loads(path.read_text())
        for name, saved in run["workloads"].items():
            ran_ours = saved["verdicts"] or saved["error"]
            if run["scale"] == scale and name in workloads and ran_ours:
                results = [_measurement(**each) for each in saved["contenders"]]
                verdicts = [Verdict(**each) for each in saved["verdicts"]]
                found[name] = Standing(workloads[name], results, verdicts, run)
    return [found[name] for name in workloads if name in found]


def _measurement(seconds: float, **fields: Any) -> Measurement:
    return Measurement(**fields)
