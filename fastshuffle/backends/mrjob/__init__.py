"""Runs mrjob's jobs on this shuffle, in place of its inline and local runners."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import mrjob
from mrjob.job import MRJob
from mrjob.sim import SimMRJobRunner

from fastshuffle import Config
from fastshuffle.backends.hooks import Backend, Hook
from fastshuffle.backends.mrjob.runner import Runner

__all__ = ["install", "uninstall"]

# The private methods of mrjob's runners that ours overrides or calls.
_METHODS = (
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
    "_task_working_dir",
)


def _runner_class(stock: Any, config: Config, job: Any) -> Any:
    base = stock(job)
    if not issubclass(base, SimMRJobRunner):
        return base
    return type(base.__name__, (Runner, base), {"job_class": type(job), "config": config})


def _hooks() -> Iterator[Hook]:
    for name in _METHODS:
        getattr(SimMRJobRunner, name)
    yield Hook(MRJob, "_runner_class", "self", partial(_runner_class, MRJob._runner_class))


_backend = Backend(mrjob, _hooks)
install = _backend.install
uninstall = _backend.uninstall
