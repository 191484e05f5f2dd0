"""Checks the arguments of the verbs, and picks the job that serves them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fastshuffle._core.collector import Bulk, Collector, Field
from fastshuffle._core.encoder import REDUCER_NAMES
from fastshuffle._core.reducing import Pairwise
from fastshuffle.config import Config, configure
from fastshuffle.errors import ConfigError
from fastshuffle.io.source import Files
from fastshuffle.job.inputs import Input, IterableInput, input_of
from fastshuffle.job.python_job import PythonJob
from fastshuffle.job.repair import repairing, repeatable
from fastshuffle.job.result import Result
from fastshuffle.job.running import output_of, run_job
from fastshuffle.shuffle.writer import getter


def sort(
    items: Any,
    key: Any = None,
    reverse: bool = False,
    *,
    output: Any = None,
    client: Any = None,
    config: Config | None = None,
    **settings: Any,
) -> Result:
    """Give `items` in the order that `sorted` would, however many they are.

    `key` is a function, a field (name or index) or a tuple of fields. `Columns` are sorted by
    their keys.
    """
    if reverse not in (True, False):
        raise ConfigError(f"reverse must be True or False, got {reverse!r}")
    key = getter("key", key)
    job = PythonJob(feeds=[Collector.add_keys], shape="keys", census=False, reverse=bool(reverse))
    if key is not None:
        job = replace(job, feeds=[partial(_select, key, None)], shape="values", keep_keys=False)
    return _run(job, items, key, None, output, client, configure(config, settings))


def group(
    items: Any,
    key: Any = None,
    value: Any = None,
    order: Any = None,
    *,
    output: Any = None,
    client: Any = None,
    config: Config | None = None,
    **settings: Any,
) -> Result:
    """Give (key, values) for each key, in key order. Without `key`, items are pairs.

    `key`, `value` and `order` are each a function of the item, a field or a tuple of fields.
    Values come in input order unless `order` says otherwise.
    """
    key, value, order = getter("key", key), getter("value", value), getter("order", order)
    job = PythonJob(
        feeds=[partial(_select, key, value)],
        shape="groups",
        order=order,
        suffixed=order is not None,
    )
    return _run(job, items, key, value, output, client, configure(config, settings))


def reduce(
    items: Any,
    op: str | Callable[[Any, Any], Any],
    key: Any = None,
    value: Any = None,
    *,
    output: Any = None,
    client: Any = None,
    config: Config | None = None,
    **settings: Any,
) -> Result:
    """Give (key, value) for each key, in key order. Without `key`, items are pairs.

    `op` is "sum", "min", "max", "first", "last", "count", "mean", or an associative function of
    two values. `key` and `value` are each a function of the item, a field or a tuple of fields.
    """
    if not callable(op) and op not in REDUCER_NAMES:
        raise ConfigError(f"op must be a function or one of {REDUCER_NAMES}, got {op!r}")
    key, value = getter("key", key), getter("value", value)
    job = PythonJob(
        feeds=[partial(_select, key, value)],
        combiner=op if isinstance(op, str) else Pairwise(op),
        fold=op if isinstance(op, str) else None,
    )
    return _run(job, items, key, value, output, client, configure(config, settings))


def _select(key: Any, value: Any, collector: Collector, items: Any) -> None:
    collector.select(items, key, value)


def _run(
    job: PythonJob, items: Any, key: Any, value: Any, output: Any, client: Any, config: Config
) -> Result:
    job = replace(job, total_order=True, role="the key or value", output=output_of(output, config))

    def run(earlier: int) -> Result:
        fitted, source = _fitted(replace(job, earlier_runs=earlier), items, key, value)
        in_caller = fitted.threaded or source.is_local
        fitted.resident = client is None and source.is_in_memory and in_caller
        return run_job(fitted, [source], config, client)

    return repairing(run, repeatable(items, (key, value, job.order)), config.max_attempts)


def _fitted(job: PythonJob, items: Any, key: Any, value: Any) -> tuple[PythonJob, Input]:
    """Return the fastest form of `job` for these items, and its input."""
    source = input_of(items, maps_in_workers=False)
    if isinstance(items, Bulk):
        from fastshuffle.verbs.array_job import for_columns

        if key is None and value is None and job.order is None:
            job, source = for_columns(job, items)
        else:
            source = IterableInput(items, False)
    elif isinstance(items, Files) and isinstance(key, Field):
        if items.formats == {"parquet"}:
            from fastshuffle.verbs.parquet_job import for_parquet

            job, source = for_parquet(job, items, key, value) or (job, source)
        elif items.formats <= {"csv", "tsv", "jsonl"}:
            from fastshuffle.verbs.text_job import for_text

            job, source = for_text(job, items, key, value) or (job, source)
    elif isinstance(items, Files) and job.shape == "keys":
        from fastshuffle.verbs.text_job import for_lines

        job, source = for_lines(job, items) or (job, source)
    return job, source
