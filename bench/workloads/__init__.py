"""Every module here lists its workloads, with their targets, in `WORKLOADS`."""

import importlib
import pkgutil

from bench.workload import Workload


def discover() -> dict[str, Workload]:
    found: dict[str, Workload] = {}
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        for workload in importlib.import_module(module.name).WORKLOADS:
            if found.setdefault(workload.name, workload) is not workload:
                raise ValueError(f"two workloads are named {workload.name!r}")
    return found
