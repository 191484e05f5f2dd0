"""A Reader that fetches: failed transfers, and merges of segments that come in any order."""

import random
import time
from operator import itemgetter

import pytest
from faulty_proxy import Fault, FaultyProxy

import fastshuffle as fs
from fastshuffle.shuffle.fetch_queue import Fetch, FetchQueue
from fastshuffle.shuffle.runs import StoredRun, read_place


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    """Give a folder, 60 map outputs in it of very different sizes, and partition 1 of them."""
    folder, rng = tmp_path_factory.mktemp("maps"), random.Random(3)
    outputs, pairs = [], []
    for number in range(60):
        with fs.Writer(folder / f"m{number}", partitions=3, memory="1MB") as writer:
            for index in range(rng.choice([0, 3, 200, 200, 200, 3000]) if number > 1 else 300):
                pair, partition = (rng.randrange(20), (number, index)), rng.randrange(3)
                writer.add(*pair, partition=partition)
                pairs += [pair] * (partition == 1)
        outputs.append(writer.output)
    return folder, outputs, sorted(pairs, key=itemgetter(0))


@pytest.fixture
def server(maps):
    with fs.serve(maps[0]) as server:
        yield server


def read(outputs, **options):
    with fs.Reader(outputs, 1, **options) as reader:
        return list(reader), reader.counters


@pytest.mark.parametrize("kind", ["refuse", "stall", "cut", "corrupt"])
@pytest.mark.parametrize("healthy", [0, 1], ids=["index", "blocks"])
def test_a_spoiled_transfer_is_tried_again(maps, server, kind, healthy):
    _, outputs, expected = maps
    with FaultyProxy(server.url, [*[None] * healthy, Fault(kind, 30)]) as proxy:
        handles = [output.at(proxy.url) for output in outputs]
        pairs, counters = read(handles, secret=server.secret, copy_backoff=3, parallel_copies=1)
    assert pairs == expected
    assert counters["FAILED_SHUFFLE"] >= len(proxy.struck) == 1


@pytest.mark.parametrize(
    ("settings", "counter"),
    [
        ({"memory_merge": True, "merge_factor": 3, "memory": "16MB"}, "MEMORY_TO_MEMORY_MERGES"),
        ({"shuffle_buffer_percent": 0.2}, "MEMORY_TO_DISK_MERGES"),
        ({"shuffle_buffer_percent": 0, "merge_factor": 3}, "DISK_TO_DISK_MERGES"),
        ({"shuffle_buffer_percent": 0.1, "merge_factor": 2, "memory_merge": True}, "MERGE_PASSES"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_merges_keep_values_in_input_order(maps, server, scratch, settings, counter, seed):
    """Some outputs are local, some come at once, and some only after retries."""
    _, outputs, expected = maps
    rng = random.Random(seed)
    with FaultyProxy(server.url, lambda _: Fault("refuse") if rng.random() < 0.3 else None) as slow:
        places = [server.url] * 4 + [slow.url, None]
        handles = [output.at(rng.choice(places)) for output in outputs]
        pairs, counters = read(
            handles, secret=server.secret, tmp=scratch, **{"memory": "1MB", **settings}
        )
    assert pairs == expected
    assert counters[counter]


def test_an_output_given_twice_counts_once_and_one_withheld_is_named(maps, server):
    _, outputs, expected = maps
    handles = [output.at(server.url) for output in outputs]
    assert read(handles + handles[:5] + outputs[:5], secret=server.secret)[0] == expected

    def withholding(output, offset, length):
        if output == outputs[1]:
            raise KeyError(output)
        return read_place(output.path, offset, length)

    with pytest.raises(fs.LostOutputError, match="m1 is lost") as caught:
        read(outputs, fetch=withholding)
    assert caught.value.output == outputs[1]


def test_an_engines_fetch_that_times_out_once_is_tried_again(maps):
    _, outputs, expected = maps
    failures = [TimeoutError()]

    def fetch(output, offset, length):
        if failures:
            raise failures.pop()
        return read_place(output.path, offset, length)

    pairs, counters = read(outputs, fetch=fetch)
    assert pairs == expected
    assert counters["FAILED_SHUFFLE"] == 1


def test_a_wrong_secret_gets_nothing(maps, server):
    with pytest.raises(fs.LostOutputError, match="secret"):
        read([output.at(server.url) for output in maps[1]], secret="wrong")


def test_a_server_that_is_gone_is_given_up(maps, server, scratch):
    handles = [output.at(server.url) for output in maps[1]]
    with FaultyProxy(server.url, lambda _: Fault("refuse")) as gone:
        handles[1] = handles[1].at(gone.url)
        with pytest.raises(fs.LostOutputError) as caught:
            read(handles, secret=server.secret, copy_backoff=0.2, tmp=scratch)
    assert caught.value.output == handles[1]
    assert 1 <= len(gone.requests) < 10


def test_a_request_takes_one_servers_outputs_from_within_the_window(maps):
    queue, output = FetchQueue(), maps[1][0]
    for number in range(100):
        queue.put(Fetch(number, StoredRun(output.at(f"server{number % 10}"))))
    queue.remove(10)
    queue.put(Fetch(10, StoredRun(output.at("server1"))))
    queue.remove(20)
    queue.put(Fetch(20, StoredRun(output.at("server0")), object(), time.monotonic() + 1000))
    assert [fetch.number for fetch in queue.take(45, 1)] == [0, 30, 40]
    assert [fetch.number for fetch in queue.take(15, 1)] == [1, 10, 11]
    rest = [fetch.number for _ in range(100) for fetch in queue.take(100, 5)]
    assert sorted(rest) == sorted(set(range(100)) - {0, 30, 40, 1, 10, 11, 20})
    assert len(queue) == 1
