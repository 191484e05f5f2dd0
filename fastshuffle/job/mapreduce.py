"""`mapreduce`: checks a job's arguments against each other, and runs it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fastshuffle._core.collector import MAX_JOIN_SOURCES, Bulk
from fastshuffle._core.encoder import REDUCER_NAMES
from fastshuffle._core.runs import MAX_PARTITIONS
from fastshuffle.config import Config, checked_count, configure
from fastshuffle.errors import ConfigError
from fastshuffle.io.source import Files
from fastshuffle.job.inputs import Input, input_of
from fastshuffle.job.plan import default_partitions
from fastshuffle.job.python_job import PythonJob, feed_columns, feed_mapper
from fastshuffle.job.repair import repairing, repeatable
from fastshuffle.job.result import Result
from fastshuffle.job.running import output_of, run_job
from fastshuffle.shuffle.workspace import Combiner, check_combiner
from fastshuffle.shuffle.writer import getter


def mapreduce(
    source: Any,
    mapper: Callable[[Any], Any] | None = None,
    reducer: Callable[..., Any] | str | None = None,
    *,
    combiner: Combiner = None,
    partitioner: Callable[[Any, int], int] | None = None,
    partitions: int | None = None,
    order: Any = None,
    sort: bool = False,
    output: Any = None,
    client: Any = None,
    config: Config | None = None,
    **settings: Any,
) -> Result:
    """Map each record of `source` to (key, value) pairs, group them by key, and reduce the groups.

    `source` is a `read(...)`, a Result, any iterable, or for a join a list of (source, mapper).
    `reducer(key, values)` gives output records, or is one of "sum", "min", "max", "first",
    "last", "count" and "mean". `order(value)` orders each key's values; otherwise they come in
    input order. `sort=True` orders keys across the whole result. `client` is a Dask client.
    """
    config = configure(config, settings)
    is_join = _is_join(source)
    if is_join and mapper is not None:
        raise ConfigError("each source of a join has its own mapper: pass reducer= by name")
    sides = source if is_join else [(source, mapper)]
    for name, function in [("partitioner", partitioner), *(("mapper", m) for _, m in sides)]:
        if function is not None and not callable(function):
            raise ConfigError(f"{name} must be a function, got {function!r}")
    _check_reducer(reducer, combiner, order, len(sides) if is_join else 0)
    if sort not in (True, False):
        raise ConfigError(f"sort must be True or False, got {sort!r}")
    if sort and partitioner:
        raise ConfigError("sort=True places keys by their order, so it takes no partitioner")

    inputs = _inputs(sides)
    sizes = [each.nominal_bytes for each in inputs]
    if partitions is not None:
        partitions = checked_count("partitions", partitions, 1, MAX_PARTITIONS)
    elif None in sizes and not partitioner:
        sort = True  # With no size to go by, only key order is the same on every machine.
    elif not sort:
        partitions = default_partitions(sum(filter(None, sizes)))

    named = reducer if isinstance(reducer, str) else None
    job = PythonJob(
        partitions=partitions,
        total_order=sort,
        suffixed=is_join or order is not None,
        combiner=named if named and order is None else combiner,
        output=output_of(output, config),
        shape="values" if callable(reducer) else "pairs",
        feeds=[
            feed_columns
            if isinstance(each, Bulk) and not its_mapper
            else partial(feed_mapper, its_mapper)
            for each, its_mapper in sides
        ],
        is_join=is_join,
        reducer=reducer if callable(reducer) else None,
        fold=named or (combiner if isinstance(combiner, str) else None),
        partitioner=partitioner,
        order=getter("order", order),
    )

    def run(earlier: int) -> Result:
        fresh = _inputs(sides) if earlier else inputs
        return run_job(replace(job, earlier_runs=earlier), fresh, config, client)

    gets_copies = mapper is not None and (config.workers or client)
    functions = () if gets_copies else (mapper, job.order)
    return repairing(run, repeatable(None if is_join else source, functions), config.max_attempts)


def _inputs(sides: Any) -> list[Input]:
    return [input_of(source, maps_in_workers=mapper is not None) for source, mapper in sides]


def _is_join(source: Any) -> bool:
    if not isinstance(source, list) or not source:
        return False
    return all(
        isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], Files | Result)
        for item in source
    )


def _check_reducer(reducer: Any, combiner: Any, order: Any, join_sides: int) -> None:
    check_combiner(combiner, order)
    if reducer is not None and not callable(reducer) and reducer not in REDUCER_NAMES:
        raise ConfigError(f"reducer must be a function or one of {REDUCER_NAMES}, got {reducer!r}")
    if combiner is not None and isinstance(reducer, str):
        raise ConfigError(f"the reducer {reducer!r} combines by itself: drop the combiner")
    if join_sides and (combiner is not None or isinstance(reducer, str)):
        raise ConfigError(
            "a join keeps its sources' values apart, so it takes no combiner or named reducer"
        )
    if join_sides > MAX_JOIN_SOURCES:
        raise ConfigError(f"a join takes at most {MAX_JOIN_SOURCES} sources, got {join_sides}")
