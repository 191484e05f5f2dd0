"""Workers that die, join and retire in the middle of a job."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from cluster_jobs import (
    LINES,
    at_line,
    die_once,
    grouped,
    held_at,
    hold,
    is_first,
    listed,
    on_two_workers,
    parse,
    randomly,
    write_lines,
)
from dask_cluster import DaskCluster, wait_until

import fastshuffle as fs

pytest.importorskip("distributed")
LAST = LINES - 1


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(running):
    running.grow_to(2)
    yield running
    running.grow_to(0)
    assert not running.scratch_files()


@pytest.fixture
def lines(tmp_path):
    return write_lines(tmp_path / "lines.txt")


@pytest.fixture
def gate(tmp_path):
    return tmp_path / "gate"


@pytest.fixture
def start(cluster, lines, gate):
    """Give a function that starts a job on another thread, and returns its future."""
    options = {"client": cluster.client, "split_size": 2000, "partitions": 16}
    pool = ThreadPoolExecutor()
    yield partial(pool.submit, fs.mapreduce, fs.read(lines), **options)
    gate.touch()
    pool.shutdown(wait=False)  # A job that hangs ends with its client.


def holder_and_other(cluster, gate):
    """Return the name of the worker at the gate, and of the other one once that is idle."""
    pid = held_at(gate)
    holder, other = sorted(cluster.workers, key=lambda name: cluster.workers[name].pid != pid)
    address = cluster.addresses()[other]
    wait_until(lambda: not cluster.client.processing()[address])
    # The driver drops a task once it has the outcome.
    wait_until(lambda: not any("-map-" in key for key in cluster.client.has_what()[address]))
    return holder, other


@pytest.mark.parametrize("sort", [False, True])
def test_a_worker_killed_while_mapping(start, lines, tmp_path, sort):
    mapper = on_two_workers(at_line(LAST, partial(die_once, tmp_path / "died")), tmp_path)
    with start(mapper, listed, sort=sort, split_size=2000 if sort else 300).result() as result:
        assert sorted(result) == grouped(lines)
        assert result.counters["RERUN_MAPS"] >= 1
        assert result.counters["FAILED_ATTEMPTS"] >= 1
        assert result.counters["MAP_INPUT_RECORDS"] == LINES


def test_a_worker_killed_while_it_is_fetched_from(cluster, start, lines, gate, tmp_path):
    job = start(on_two_workers(at_line(LAST, partial(hold, gate)), tmp_path), listed, slowstart=1)
    holder, other = holder_and_other(cluster, gate)
    cluster.workers[other].send_signal(signal.SIGSTOP)
    gate.touch()

    def fetching():
        return any(thread.name == "fastshuffle-fetcher" for thread in threading.enumerate())

    address = cluster.addresses()[holder]
    try:
        wait_until(lambda: cluster.client.run(fetching, workers=[address])[address])
    finally:
        cluster.kill(other)
    with job.result() as result:
        assert sorted(result) == grouped(lines)
        assert result.counters["RERUN_MAPS"] >= 1


@pytest.mark.parametrize("output", [None, "out.jsonl"])
def test_a_random_mapper_is_rerun_after_reducers_have_finished(start, tmp_path, output):
    def reducer(key, values):
        if fs.task().partition == 15:
            die_once(tmp_path / "died")
        return values

    mapper = on_two_workers(randomly, tmp_path)
    with start(mapper, reducer, output=output and tmp_path / output).result() as result:
        assert sorted(result) == list(range(LINES))
        assert result.counters["RERUN_MAPS"] >= 1


def test_a_worker_retires(cluster, start, lines, gate, tmp_path):
    mapper = on_two_workers(at_line(LAST, partial(hold, gate)), tmp_path)
    job = start(mapper, listed, slowstart=1, max_attempts=1)
    _, other = holder_and_other(cluster, gate)
    cluster.client.retire_workers([cluster.addresses()[other]])
    cluster.workers[other].wait(60)
    assert not [path for path in cluster.scratch_files() if f"/{other}/" in path]
    gate.touch()
    with job.result() as result:
        assert sorted(result) == grouped(lines)
        assert result.counters["RERUN_MAPS"] >= 1


@pytest.mark.parametrize("leave", ["retire", "kill"])
def test_an_attempt_sent_to_a_worker_that_has_left_is_no_failure(
    cluster, start, lines, gate, tmp_path, monkeypatch, leave
):
    # So slow that the reducers start before the driver misses the worker.
    monkeypatch.setattr("fastshuffle.job.cluster.executor._ROLL_CALL_SECONDS", 4)
    mapper = on_two_workers(at_line(LAST, partial(hold, gate)), tmp_path)
    job = start(mapper, listed, slowstart=1, max_attempts=1)
    _, other = holder_and_other(cluster, gate)
    if leave == "retire":
        cluster.client.retire_workers([cluster.addresses()[other]])
    else:
        cluster.kill(other)
    wait_until(lambda: other not in cluster.addresses())
    gate.touch()
    with job.result() as result:
        assert sorted(result) == grouped(lines)
        assert result.counters["FAILED_ATTEMPTS"] == result.counters["FAILED_SHUFFLE"]


def test_a_worker_joins(cluster, start, lines, tmp_path):
    cluster.kill(next(iter(cluster.workers)))
    cluster.grow_to(1)
    job = start(on_two_workers(parse, tmp_path), listed)
    wait_until(lambda: os.listdir(tmp_path / "arrivals"))
    cluster.grow_to(2)
    with job.result() as result:
        assert sorted(result) == grouped(lines)
        assert len({each.url for each in result.history.outcomes}) == 2
        assert result.counters["RERUN_MAPS"] == 0


def test_a_job_waits_while_there_is_no_worker(cluster, start, lines, gate, tmp_path):
    def hold_once():
        if is_first(tmp_path / "first"):
            hold(gate)

    for name in list(cluster.workers):
        cluster.kill(name)
    cluster.grow_to(0)
    job = start(at_line(LAST, hold_once), listed)
    first = cluster.start_worker()
    held_at(gate)
    cluster.kill(first)
    cluster.grow_to(1)
    with job.result() as result:
        assert sorted(result) == grouped(lines)


def test_a_mapper_that_kills_every_worker_ends_the_job(start):
    mapper = at_line(LAST, lambda: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(fs.TaskError, match=r"lines.txt.*failed 2 times.*was lost"):
        start(mapper, listed, max_attempts=2).result()


def test_a_killing_mapper_ends_the_job_where_the_scheduler_keeps_no_log(
    tmp_path, lines, monkeypatch
):
    monkeypatch.setenv("DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH", "0")
    mapper = at_line(LAST, lambda: os.kill(os.getpid(), signal.SIGKILL))
    with ThreadPoolExecutor() as pool, DaskCluster(tmp_path) as cluster:
        cluster.grow_to(1)
        job = pool.submit(
            fs.mapreduce, fs.read(lines), mapper, client=cluster.client, max_attempts=1
        )
        with pytest.raises(fs.TaskError, match=r"failed 1 time.*was lost"):
            job.result(60)


def test_a_result_on_a_dead_worker_is_an_error(cluster, start):
    with start(parse, listed).result() as result:
        for name in list(cluster.workers):
            cluster.kill(name)
        with pytest.raises(fs.LostOutputError, match="has left the cluster"):
            list(result)


def test_a_dead_scheduler_ends_the_job(tmp_path, lines, gate):
    with ThreadPoolExecutor() as pool, DaskCluster(tmp_path) as cluster:
        cluster.grow_to(1)
        mapper = at_line(LAST, partial(hold, gate))
        job = pool.submit(fs.mapreduce, fs.read(lines), mapper, client=cluster.client)
        held_at(gate)
        cluster.scheduler.kill()
        with pytest.raises(fs.TaskError, match="scheduler"):
            job.result(120)
        gate.touch()
        wait_until(lambda: not cluster.scratch_files())
