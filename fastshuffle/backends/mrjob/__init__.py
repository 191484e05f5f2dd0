"""Runs mrjob's jobs on this shuffle, in place of its inline and local runners."""

import warnings
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from mrjob.job import MRJob
from mrjob.sim import SimMRJobRunner

from fastshuffle import Config

__all__ = ["install", "uninstall"]

# The private methods of mrjob's runners that ours overrides or calls.
_HOOKS = (
    "_args_for_task",
    "_create_dist_cache_dir",
    "_input_paths_for_step",
    "_invoke_task_func",
    "_parse_task_counters",
    "_pick_mapper_split_size",
    "_run_streaming_step",
    "_run_task_func",
    "_split_mapper_input",
    "_task_input_path",
    "_task_output_path",
)
_installed = ExitStack()


def install(**settings: Any) -> AbstractContextManager[Any]:
    """Take over the jobs that start from now on, until `uninstall()` or the end of a `with`."""
    from fastshuffle.backends.mrjob.runner import Runner

    config = Config(**settings)
    uninstall()
    stock = getattr(MRJob, "_runner_class", None)
    if stock is None or not all(hasattr(SimMRJobRunner, name) for name in _HOOKS):
        warnings.warn(
            "fastshuffle does not know this version of mrjob: it runs as is", stacklevel=2
        )
        return _installed

    def runner_class(job: Any) -> Any:
        base = stock(job)
        if not issubclass(base, SimMRJobRunner):
            return base
        return type(base.__name__, (Runner, base), {"job_class": type(job), "config": config})

    MRJob._runner_class = runner_class
    _installed.callback(setattr, MRJob, "_runner_class", stock)
    return _installed


def uninstall() -> None:
    _installed.close()
