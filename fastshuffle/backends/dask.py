"""Puts Dask bag's `groupby` and `foldby` on fastshuffle: call `install()` before building them.

These functions build the graphs, and dask_tasks.py holds their tasks.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import getitem
from typing import Any

import dask
import dask.bag
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from fastshuffle.backends.dask_tasks import Shuffle, merge_folds, route
from fastshuffle.backends.hooks import Backend, Hook
from fastshuffle.config import Config, checked_count

__all__ = ["install", "uninstall"]

Bag = Any

_DEFAULT_MEMORY_BYTES = 256 << 20
_DEFAULT_BRANCH = 32


def _shuffle(config: Config, grouper: Any, maps: int, partitions: int) -> Shuffle:
    memory = config.memory or max(_DEFAULT_MEMORY_BYTES, int(config.sort_buffer or 0))
    return Shuffle(replace(config, memory=memory), grouper, maps, partitions)


def _bag(source: Bag, name: str, graph: dict[Any, Any], partitions: int) -> Bag:
    layers = HighLevelGraph.from_collections(name, graph, dependencies=[source])
    return type(source)(layers, name, partitions)


def _through_files(
    config: Config, b: Bag, grouper: Any, npartitions: int | None = None, blocksize: Any = None
) -> Bag:
    """For one machine: each map writes one file, and each reducer reads its part of them all."""
    partitions = b.npartitions
    if npartitions is not None:
        partitions = checked_count("npartitions", npartitions, 1)
    shuffle = _shuffle(config, grouper, b.npartitions, partitions)
    token = tokenize(b, grouper, partitions, repr(config))
    write, outputs, name = (f"fastshuffle-{step}-{token}" for step in ("write", "all", "groupby"))
    # With no other dependency, Dask fuses this with the steps before it, and records stream in.
    writing = partial(shuffle.write, shuffle.scratch())
    graph: dict[Any, Any] = {(write, key[1]): (writing, key) for key in b.__dask_keys__()}
    graph[outputs] = (tuple, list(graph))
    for partition in range(partitions):
        # Dask drops the `list` when it fuses this with the next step, and groups then stream.
        graph[name, partition] = (list, (partial(shuffle.read, partition), outputs))
    return _bag(b, name, graph, partitions)


def _through_tasks(
    config: Config, b: Bag, grouper: Any, hash: Any = None, max_branch: int | None = None
) -> Bag:
    """For a cluster: Dask moves the blocks, in stages that each settle a digit of their place."""
    stages = math.ceil(math.log(b.npartitions) / math.log(max_branch or _DEFAULT_BRANCH)) or 1
    base = math.ceil(b.npartitions ** (1 / stages))
    partitions = base**stages
    shuffle = _shuffle(config, grouper, b.npartitions, partitions)
    token = tokenize(b, grouper, max_branch, repr(config))
    routed, part, name = (f"fastshuffle-{step}-{token}" for step in ("route", "part", "groupby"))
    graph: dict[Any, Any] = {}
    # What gives the lists of blocks that each place holds, in input order.
    held: list[list[Any]] = [[(shuffle.scatter, key)] for key in b.__dask_keys__()]
    for stage in range(stages):
        unit = base**stage
        arriving: list[list[Any]] = [[] for _ in range(partitions)]
        for place, lists in enumerate(held):
            if lists:
                graph[routed, stage, place] = (partial(route, unit, base), lists)
                for digit in range(base):
                    graph[part, stage, place, digit] = (getitem, (routed, stage, place), digit)
                    target = place + (digit - place // unit % base) * unit
                    arriving[target].append((part, stage, place, digit))
        held = arriving
    for partition, lists in enumerate(held):
        graph[name, partition] = (list, (shuffle.gather, lists))
    return _bag(b, name, graph, partitions)


def _foldby(foldby: Any, _: Config, b: Bag, *arguments: Any, **keywords: Any) -> Bag:
    """Dask's own graph, but for its merges, which make a list for every key."""

    def rewritten(task: Any) -> Any:
        match task:
            case (dask.bag.core.merge_with, (_, _, combine), tables):
                return partial(merge_folds, combine), tables
            case (dask.bag.core.dictitems, inner):
                return task[0], rewritten(inner)
        return task

    own = foldby(b, *arguments, **keywords)
    graph = {key: rewritten(task) for key, task in own.dask.layers[own.name].items()}
    return _bag(b, own.name, graph, own.npartitions)


def _hooks() -> Iterator[Hook]:
    core = dask.bag.core
    if not {"groupby_disk", "groupby_tasks"} <= set(core.Bag.groupby.__code__.co_names):
        raise AttributeError("Bag.groupby")
    yield Hook(core, "groupby_disk", "b grouper npartitions blocksize", _through_files)
    yield Hook(core, "groupby_tasks", "b grouper hash max_branch", _through_tasks)
    parameters = "self key binop initial combine combine_initial split_every"
    foldby = partial(_foldby, core.Bag.foldby)
    yield Hook(core.Bag, "foldby", parameters, foldby, "merge_with dictitems")


_backend = Backend(dask, _hooks)
install = _backend.install
uninstall = _backend.uninstall
