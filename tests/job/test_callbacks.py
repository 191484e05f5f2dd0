"""What mappers, combiners and reducers may do, and what becomes of their exceptions."""

import importlib.util
import os
import sys
import threading
import time
import traceback
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import pytest

import fastshuffle as fs

BOTH_PLACES = pytest.mark.parametrize("workers", [0, 1])


@pytest.fixture
def numbers(tmp_path):
    (path := tmp_path / "numbers.txt").write_text("".join(f"{n}\n" for n in range(1, 2001)))
    return fs.read(path)


@BOTH_PLACES
@pytest.mark.parametrize("role", ["mapper", "partitioner", "order", "combiner", "reducer"])
def test_an_exception_keeps_its_type_and_traceback_and_gains_a_place(
    numbers, scratch, workers, role
):
    class Refusal(Exception):
        def __init__(self, number, *, reason):
            super().__init__(f"{number} is {reason}")
            self.number = number

    def check(number):
        if number == 1234:
            raise Refusal(number, reason="unwelcome") from KeyError("the cause")
        return number

    callbacks = {
        "mapper": lambda line: [(check(int(line)), 1)],
        "partitioner": lambda key, _: check(key) * 0,
        "order": check,
        "combiner": lambda key, _: [(check(key), 1)],
        "reducer": lambda key, _: [check(key)],
    }
    chosen = {"mapper": lambda line: [(int(line), int(line))], role: callbacks[role]}
    with pytest.raises(Refusal, match="1234 is unwelcome") as raised:
        fs.mapreduce(numbers, **chosen, workers=workers, split_size=2000, tmp=scratch)

    error = raised.value
    assert (error.number, error.__cause__.args) == (1234, ("the cause",))
    assert traceback.extract_tb(error.__traceback__)[-1].line.startswith("raise Refusal")
    at_a_key = role in ("combiner", "reducer")
    place = f"in the {role}, at the key 1234" if at_a_key else "numbers.txt, line 1234"
    assert len(error.__notes__) == 1
    assert place in error.__notes__[0]


def test_an_exception_that_cannot_be_pickled_keeps_what_can(scratch):
    class Holding(Exception):
        def __str__(self):
            return f"status {self.status}"

    def mapper(_):
        error = Holding()
        error.status, error.lock = 404, threading.Lock()
        plain = KeyError("plain")
        plain.__cause__ = error
        raise ExceptionGroup("several", [error, plain])

    with pytest.raises(ExceptionGroup, match="several") as raised:
        fs.mapreduce([1], mapper, workers=1, tmp=scratch)
    assert [(type(each), str(each)) for each in raised.value.exceptions] == [
        (Holding, "status 404"),
        (KeyError, "'plain'"),
    ]
    assert raised.value.exceptions[1].__cause__.status == 404


@BOTH_PLACES
@pytest.mark.parametrize(
    "error",
    [StopIteration(), SystemExit(3), FileNotFoundError(2, "gone", "name"), EOFError()],
    ids=lambda error: type(error).__name__,
)
def test_exceptions_that_mean_something_to_python_are_not_swallowed(scratch, workers, error):
    def reducer(*_):
        raise error

    with pytest.raises((type(error), RuntimeError)) as raised:
        fs.mapreduce([(1, 1)], None, reducer, workers=workers, tmp=scratch)
    assert repr(raised.value.__cause__ or raised.value) == repr(error)


@BOTH_PLACES
def test_an_exception_from_the_source_reaches_the_caller(scratch, workers):
    source = ((1, 1 / (500 - n)) for n in range(1000))
    with pytest.raises(ZeroDivisionError):
        fs.mapreduce(source, lambda pair: [pair], workers=workers, tmp=scratch)


@BOTH_PLACES
@pytest.mark.parametrize("output", [None, "out.jsonl"])
def test_a_reducers_records_are_captured_as_given(tmp_path, workers, output):
    def running_lists(key, values):
        so_far = []
        for value in values:
            so_far.append(value)
            yield {key: so_far}

    output = output and tmp_path / output
    result = fs.mapreduce([("a", 1), ("a", 2)], None, running_lists, output=output, workers=workers)
    assert list(result) == [{"a": [1]}, {"a": [1, 2]}]


@pytest.mark.parametrize("collect", [list, tuple, iter, set])
def test_callbacks_may_return_any_iterable(collect):
    result = fs.mapreduce([1, 1], lambda n: collect([(n, n)]), lambda key, _: collect([key]))
    assert list(result) == [1]


def test_local_classes_are_the_same_keys_in_the_caller_and_in_workers(scratch):
    @dataclass(frozen=True)
    class Cell:
        row: int

    class Side(Enum):
        LEFT = 1

    class Visit(NamedTuple):
        pid: int

    caller = os.getpid()

    def mapper(number):
        if os.getpid() == caller:
            time.sleep(0.3)  # Slow enough that the job turns to workers.
        yield (Cell(1), Side.LEFT), Visit(os.getpid())

    with fs.mapreduce(range(8), mapper, lambda *group: [group], tmp=scratch) as result:
        ((key, visits),) = result
    assert key == (Cell(1), Side.LEFT)
    assert [type(visit) for visit in visits] == [Visit] * 8


def test_a_module_from_outside_the_path_is_found_by_workers(tmp_path, monkeypatch):
    (path := tmp_path / "elsewhere.py").write_text("def mapper(n):\n    yield n % 2, n\n")
    spec = importlib.util.spec_from_file_location("elsewhere", path)
    monkeypatch.setitem(sys.modules, "elsewhere", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    assert dict(fs.mapreduce(range(5), module.mapper, "sum", workers=1)) == {0: 6, 1: 4}


def test_functions_that_cannot_travel_run_here_unless_workers_are_asked_for(tmp_path, scratch):
    (path := tmp_path / "large.txt").write_text(f"{'x' * 9999}\n" * 600)
    lock = threading.Lock()

    def mapper(_):
        with lock:
            return [(os.getpid(), 1)]

    with fs.mapreduce(fs.read(path), mapper, "sum", tmp=scratch) as result:
        assert dict(result) == {os.getpid(): 600}
    with pytest.raises(fs.ConfigError, match="workers=0"):
        fs.mapreduce(fs.read(path), mapper, "sum", workers=1, tmp=scratch)


@BOTH_PLACES
def test_a_callback_may_run_a_job(workers):
    def mapper(size):
        yield from fs.mapreduce(range(size), lambda n: [("inner", n)], "sum")
        fs.task().count("outer")

    result = fs.mapreduce([3, 4], mapper, "sum", workers=workers)
    assert (dict(result), result.counters["outer"]) == ({"inner": 9}, 2)


@BOTH_PLACES
def test_task_tells_the_file_and_the_partition(tmp_path, workers):
    paths = [str(tmp_path / name) for name in "abc"]
    for path in paths:
        with open(path, "w") as file:
            file.write("line\n")
    result = fs.mapreduce(
        fs.read(paths),
        lambda _: [(fs.task().file, fs.task().attempt)],
        lambda file, attempts: [(file, attempts, fs.task().partition)],
        partitioner=lambda file, _: 10 * paths.index(file),
        partitions=30,
        workers=workers,
    )
    assert list(result) == [(path, [0], 10 * number) for number, path in enumerate(paths)]


def test_only_accepted_attempts_count(numbers, scratch):
    def counting(name):
        fs.task().count(name, 2)
        if fs.task().attempt == 0:
            os._exit(1)
        return [("key", 1)]

    with fs.mapreduce(
        numbers,
        lambda _: counting("mapped"),
        lambda *_: counting("reduced"),
        workers=1,
        tmp=scratch,
    ) as result:
        counters = result.counters
    assert (counters["mapped"], counters["reduced"], counters["FAILED_ATTEMPTS"]) == (4000, 2, 2)
    assert counters["MAP_INPUT_RECORDS"] == 2000


def test_task_is_refused_outside_a_job_and_our_counters_are_our_own():
    with pytest.raises(fs.ShuffleError, match="inside a callback"):
        fs.task()
    with pytest.raises(fs.ConfigError, match="SPILLS"):
        fs.mapreduce([1], lambda _: fs.task().count("SPILLS"))
