"""Misuse is an exception: never a crash, a hang or a quietly wrong answer."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from programs import run_python

import fastshuffle as fs

PAIRS = [(n % 500, f"{n:040}") for n in range(5000)]
BY_KEY = sorted(PAIRS, key=lambda pair: pair[0])
HOT = [(0, f"{n:01000}") for n in range(3000)]


@pytest.fixture
def tight(scratch):
    return {"sort_buffer": "100KB", "tmp": scratch}


@pytest.fixture
def output(tmp_path):
    with fs.Writer(tmp_path / "given") as writer:
        writer.extend(PAIRS)
    return writer.output


def in_threads(*works):
    """Run them at once, switching as often as Python can."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(len(works)) as pool:
            return [each.result() for each in [pool.submit(work) for work in works]]
    finally:
        sys.setswitchinterval(interval)


def test_closed_objects_refuse_use(tmp_path, output, tight):
    with fs.Writer(tmp_path / "map", **tight) as writer:
        pass
    with fs.Reader([output], **tight) as reader, fs.sort(PAIRS, **tight) as result:
        begun = [iter(reader), reader.groups(), iter(result)]
        for iterator in begun:
            next(iterator)
    for use in [
        lambda: writer.add(1, 1),
        lambda: writer.extend(PAIRS),
        lambda: writer.extend(fs.Columns(np.arange(3), 1)),
        lambda: list(reader),
        lambda: list(result),
        result.columns,
        lambda: fs.mapreduce(result),
        *(lambda each=each: list(each) for each in begun),
    ]:
        with pytest.raises(fs.ClosedError):
            use()
    for each in writer, reader, result:
        each.close()


@pytest.mark.parametrize("way", ["add", "columns"])
def test_threads_on_one_writer_are_refused_or_served_whole(tmp_path, tight, way):
    def add(first):
        added = []
        for key in range(first, 6000 if way == "add" else 1500, 3):
            with suppress(RuntimeError):
                if way == "add":
                    writer.add(key, "x" * 200)
                else:
                    writer.extend(fs.Columns(np.full(200, key), 0))
                added.append(key)
        return added

    with fs.Writer(tmp_path / "map", **tight) as writer:
        added = in_threads(*(lambda first=first: add(first) for first in range(3)))
    sizes = {key: len(values) for key, values in fs.Reader([writer.output]).groups()}
    assert set(sizes.values()) == {1 if way == "add" else 200}
    assert sizes.keys() >= {key for keys in added for key in keys}


@pytest.mark.parametrize("other", ["close", "abort"])
def test_two_threads_end_one_writer(tmp_path, tight, other):
    def end(how):
        together.wait()
        with suppress(RuntimeError, fs.ClosedError):
            return getattr(writer, how)()

    for number in range(10):
        writer, together = fs.Writer(tmp_path / f"map-{number}", **tight), threading.Barrier(2)
        writer.extend(PAIRS)
        made = set(in_threads(lambda: end("close"), lambda: end(other))) - {None}
        assert made or other == "abort"
        assert list(fs.Reader(made)) == (BY_KEY if made else [])


@pytest.mark.parametrize("kind", ["result", "reader", "values", "file", "columns"])
def test_threads_on_one_iterator_lose_and_double_nothing(tmp_path, output, tight, kind):
    def take(iterator):
        taken = []
        while True:
            with suppress(RuntimeError):
                for record in iterator:
                    taken.append(record)
                return taken

    (tmp_path / "lines").write_text("".join(f"{value}\n" for _, value in HOT))
    with fs.sort(PAIRS, **tight) as result, fs.group(HOT, **tight) as groups:
        records = {
            "result": result,
            "reader": fs.Reader([output]),
            "values": next(iter(groups))[1],
            "columns": fs.Columns(np.arange(3000), np.full(3000, "x" * 500)),
            "file": fs.read(tmp_path / "lines"),
        }[kind]
        for _ in range(5):
            shared = iter(records)
            taken = in_threads(*[lambda shared=shared: take(shared)] * 3)
            assert sorted(record for each in taken for record in each) == sorted(records)


def test_a_result_closed_under_a_reading_thread_is_an_error_or_whole(tight):
    def read():
        with suppress(fs.ClosedError, fs.LostOutputError):
            assert list(result) == sorted(PAIRS)

    for _ in range(10):
        result = fs.sort(PAIRS, **tight)
        in_threads(read, result.close)


@pytest.mark.parametrize("count", [10, 5000], ids=["while closing", "while adding"])
@pytest.mark.parametrize("callback", ["combiner", "partitioner"])
@pytest.mark.parametrize("method", ["add", "extend", "close", "abort"])
def test_a_callback_that_re_enters_its_writer(tmp_path, tight, callback, method, count):
    def re_enter(*_):
        getattr(writer, method)(*{"add": (1, 1), "extend": (PAIRS,)}.get(method, ()))

    writer = fs.Writer(tmp_path / "map", 2, **{callback: re_enter}, **tight)
    with pytest.raises((RuntimeError, fs.ClosedError), match=r"in use|closed"), writer:
        writer.extend(PAIRS[:count])
    assert not list(tmp_path.glob("map*"))


def test_a_combiner_that_re_enters_its_readers_iterator(output):
    pairs = iter(fs.Reader([output], combiner=lambda *_: [next(pairs)]))
    with pytest.raises(RuntimeError, match="in use"):
        next(pairs)


def stop(*_):
    raise StopIteration


class StopsWhenLoaded:
    def __reduce__(self):
        return stop, ()


@pytest.mark.parametrize(
    "call",
    [
        lambda **kept: fs.mapreduce(PAIRS, stop, **kept),
        lambda **kept: fs.mapreduce(PAIRS, stop, workers=1, **kept),
        lambda **kept: fs.mapreduce(PAIRS, None, stop, **kept),
        lambda **kept: fs.mapreduce(PAIRS, combiner=stop, **kept),
        lambda **kept: fs.mapreduce(PAIRS, partitioner=stop, partitions=2, **kept),
        lambda **kept: fs.mapreduce(PAIRS, order=stop, **kept),
        lambda **kept: fs.sort(PAIRS, key=stop, **kept),
        lambda **kept: fs.group(PAIRS, value=stop, **kept),
        lambda **kept: fs.reduce(PAIRS, stop, **kept),
        lambda **kept: fs.sort([(1, StopsWhenLoaded())], key=0, **kept),
        lambda **kept: next(iter(fs.group([*HOT, (0, StopsWhenLoaded())], **kept)))[1],
    ],
)
def test_stop_iteration_from_a_callback_ends_no_loop(tight, call):
    with pytest.raises(RuntimeError) as caught:
        list(call(**tight))
    assert isinstance(caught.value.__cause__, StopIteration)
    del caught
    gc.collect()


@pytest.mark.parametrize("wrap", [list, fs.desc, lambda key: (key, key)])
def test_a_key_that_contains_itself(tmp_path, tight, wrap):
    key = []
    key.append(wrap([key]))
    for call in [
        lambda: fs.sort([key], **tight),
        lambda: fs.group([(1, key)], order=1, **tight),
        lambda: fs.reduce([(1, key)], "min", **tight),
        lambda: fs.reduce(fs.Columns([key], 1), "sum", **tight),
        lambda: fs.Writer(tmp_path / "map").add(key, 1),
    ]:
        with pytest.raises(fs.RecordError, match="contains itself"):
            call()


class Meddler(int):
    """An int that runs `act` when it is encoded, as a key or as a value."""

    def __reduce__(self):
        self.act()
        return int, (int(self),)

    def __getattribute__(self, name):
        if name == "__class__":
            self.act()
        return super().__getattribute__(name)


@pytest.mark.parametrize("role", ["key", "value", "pair", "records", "columns", "output"])
def test_a_list_that_is_emptied_while_it_is_encoded(role):
    meddler = Meddler(0)
    items = [meddler, *(str(n) * 50 for n in range(1, 100))]
    if role in ("pair", "records"):
        items = items[:2] if role == "pair" else [(item, 0) for item in items]
    before = [repr(item) for item in items]
    meddler.act = items.clear
    got = {
        "key": lambda: next(iter(fs.sort([items]))),
        "value": lambda: dict(fs.mapreduce([(0, items)]))[0],
        "pair": lambda: next(iter(fs.mapreduce([0], lambda _: [items]))),
        "records": lambda: list(fs.mapreduce([0], lambda _: items)),
        "columns": lambda: [key for key, _ in fs.sort(fs.Columns(items, 0))],
        "output": lambda: list(fs.mapreduce([(0, 0)], None, lambda *_: items)),
    }[role]()
    assert not items
    assert {repr(item) for item in got} <= set(before)


def test_a_dict_that_is_emptied_while_it_is_encoded():
    meddler = Meddler(0)
    value = {"first": meddler, **{str(n): [n] for n in range(100)}}
    meddler.act = value.clear
    with pytest.raises(RuntimeError, match="changed size"):
        fs.mapreduce([(0, value)])


FORKING = """
import os, sys, warnings, fastshuffle as fs
warnings.simplefilter("ignore", DeprecationWarning)
os.chdir(sys.argv[1])
tight = dict(sort_buffer="200KB", merge_factor=2, tmp=sys.argv[2])
pairs = [(n, "x" * 100) for n in range(10_000)]

def fork(work=tuple):
    "Run `work` in a child, which then leaves through every `with` block and exit handler."
    if not (child := os.fork()):
        try:
            work()
        except fs.ClosedError:
            print("refused")
        sys.exit()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) in (0, 1)
"""
FORKS = {
    "result": """
with fs.sort(pairs, **tight) as result:
    begun = iter(result)
    next(begun)
    fork(lambda: print(list(result) == pairs, list(begun) == pairs[1:]))
    print(list(result) == pairs, list(begun) == pairs[1:])
""",
    "reader": """
for n in range(5):
    with fs.Writer(f"map-{n}") as writer:
        writer.extend(pairs[n::5])
with fs.Reader([f"map-{n}" for n in range(5)], **tight) as reader:
    fork(lambda: print(list(reader) == pairs))
    print(list(reader) == pairs)
""",
    "writer": """
with fs.Writer("map", **tight) as writer:
    writer.extend(pairs)
    fork(lambda: writer.extend(pairs))
    fork(writer.close)
    fork()
print(list(fs.Reader(["map"])) == pairs)
""",
    "mapper": """
def mapper(pair):
    if pair[0] == 9000:
        fork()
    return [pair]
for workers in 0, 1:
    fs.mapreduce(pairs, mapper, workers=workers, output=f"{workers}.jsonl", **tight)
    print(len(list(fs.read(f"{workers}.jsonl"))) == len(pairs))
""",
    "reducer": """
def reducer(key, values):
    if key == 9000:
        fork()
    return [key]
for workers in 0, 1:
    for output in None, f"{workers}.jsonl":
        result = fs.mapreduce(pairs, None, reducer, workers=workers, output=output, **tight)
        print(list(result) == list(range(10_000)))
""",
}


@pytest.mark.parametrize(
    ("holding", "expected"),
    [
        ("result", "True True True True"),
        ("reader", "True True"),
        ("writer", "refused refused True"),
        ("mapper", "True True"),
        ("reducer", "True True True True"),
    ],
)
def test_a_forked_child_spoils_nothing_of_its_parents(tmp_path, scratch, holding, expected):
    quiet = "-Wignore:This process"  # From 3.12 on, Python warns of any fork beside threads.
    done = run_python(quiet, "-uc", FORKING + FORKS[holding], tmp_path, scratch, timeout=120)
    assert (done.stdout.split(), done.stderr) == (expected.split(), "")
