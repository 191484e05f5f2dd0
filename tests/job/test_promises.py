"""One answer, bounded memory, and no ceremony."""

import random
from textwrap import dedent

import pytest
from programs import run_code, run_python, run_within

JOBS = """
    import hashlib, sys, fastshuffle as fs
    path, settings = sys.argv[1], eval(sys.argv[2])

    def mapper(line):
        word, number, _ = line.split()
        for key in (word, (None, word[0]), frozenset(word), int(number) % 50 / 2):
            yield key, int(number)

    def listing(key, values):
        yield sorted(key) if isinstance(key, frozenset) else key, list(values)

    def show(result):
        print(hashlib.sha256(ascii(list(result)).encode()).hexdigest())
        return result

    lines = fs.read(path)
    first = show(fs.mapreduce(lines, mapper, listing, **settings))
    show(fs.mapreduce(first, lambda group: [(len(group[1]), group[0])], "last", **settings))
    show(fs.mapreduce(iter(lines), mapper, listing, order=lambda n: n % 7, **settings))
    assert first.history.partitions > 1
"""


@pytest.fixture(scope="module")
def answer(tmp_path_factory):
    rng, path = random.Random(0), tmp_path_factory.mktemp("answer") / "lines.txt"
    words = ("".join(rng.choices("aAbBéZ_", k=3)) for _ in range(5000))
    path.write_bytes("".join(f"{word} {n} {'-' * 1000}\n" for n, word in enumerate(words)).encode())
    return path, run_code(JOBS, path, {"workers": 0}, env={"PYTHONHASHSEED": "0"})


@pytest.mark.parametrize(
    ("settings", "env"),
    [
        ({}, {"PYTHONHASHSEED": "1"}),
        ({"workers": 1, "memory": "1MB", "codec": "lz4"}, {"LC_ALL": "C", "PYTHONUTF8": "0"}),
        ({"workers": 3, "split_size": "300KB", "codec": "zstd"}, {"PYTHONHASHSEED": "random"}),
        ({"workers": 0, "sort_buffer": "8KB", "merge_factor": 2}, {"PYTHONHASHSEED": "2"}),
    ],
    ids=["defaults", "little memory", "three workers", "many merges"],
)
def test_the_records_and_their_order_depend_on_the_input_alone(answer, settings, env):
    path, expected = answer
    assert run_code(JOBS, path, settings, env=env) == expected


@pytest.mark.parametrize("workers", [0, 2])
def test_one_key_with_ten_times_the_budget(tmp_path, scratch, workers):
    code = """
        import sys, fastshuffle as fs

        def mapper(thousand):
            for number in range(1000 * thousand, 1000 * thousand + 1000):
                yield "hot", (number, "x" * 500)

        def reducer(key, values):
            in_order = all(at == number for at, (number, _) in enumerate(values))
            yield len(values), sum(len(text) for _, text in values), in_order, values[-1][0]
            yield values

        settings = dict(memory="16MB", workers=int(sys.argv[1]), tmp=sys.argv[2])
        with fs.mapreduce(range(340), mapper, reducer, **settings) as result:
            summary, values = result
            print(*summary, sum(1 for _ in reversed(values)))
    """
    printed = run_within(16, tmp_path, code, workers, scratch)
    assert printed == "340000 170000000 True 339999 340000\n"


def test_a_million_partitions_fit_the_budget(tmp_path, scratch):
    code = """
        import sys, fastshuffle as fs
        pairs = ((number, 1) for number in range(400_000))
        settings = dict(memory="16MB", workers=0, tmp=sys.argv[1])
        print(sum(n for _, n in fs.mapreduce(pairs, None, "sum", partitions=1 << 20, **settings)))
    """
    assert run_within(16, tmp_path, code, scratch) == "400000\n"


def test_open_files_stay_few(scratch):
    code = """
        import resource, sys, fastshuffle as fs
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
        pairs = ((number % 1000, "x" * 1000) for number in range(20_000))
        result = fs.mapreduce(pairs, workers=0, sort_buffer="200KB", tmp=sys.argv[1])
        print(result.counters["SPILLS"] > 80, len(list(result)))
    """
    assert run_code(code, scratch) == "True 20000\n"


UNGUARDED = """
    import os, fastshuffle as fs
    from dataclasses import dataclass

    @dataclass(frozen=True)
    class Rest:
        of: int

    def modulo(divisor):
        return lambda n: [(Rest(n % divisor), os.getpid())]

    print("started")
    result = fs.mapreduce(range(9), modulo(3), lambda key, pids: [(key, pids)], workers=2)
    assert [key for key, _ in result] == [Rest(0), Rest(1), Rest(2)]
    print(sum(pid != os.getpid() for _, pids in result for pid in pids))
"""


@pytest.mark.parametrize("way", ["file", "module", "-c", "stdin"])
def test_lambdas_and_classes_need_no_main_guard(tmp_path, way):
    code = dedent(UNGUARDED)
    (tmp_path / "job.py").write_text(code)
    arguments = {"file": ["job.py"], "module": ["-m", "job"], "-c": ["-c", code], "stdin": ["-"]}
    assert run_python(*arguments[way], cwd=tmp_path, input=code).stdout == "started\n9\n"


def test_workers_compute_as_the_script_has_set_itself_up_to():
    code = """
        import decimal, functools, sys, fastshuffle as fs
        decimal.getcontext().prec = 3
        sys.setrecursionlimit(5000)

        @functools.lru_cache(maxsize=None)
        def depth(n):
            return n and 1 + depth(n - 1)

        print(*fs.mapreduce([700], lambda n: [(depth(n), decimal.Decimal(1) / 3)], workers=1))
    """
    assert run_code(code) == "(700, Decimal('0.333'))\n"


def test_a_scripts_classes_work_in_workers_whatever_they_are_made_of():
    code = """
        import dataclasses, enum, functools, typing, fastshuffle as fs
        Id = typing.NewType("Id", int)

        class Planet(enum.Enum):
            EARTH = 6, 1
            def __init__(self, mass, moons):
                self.moons = moons

        class Slotted:
            __slots__ = "shown", "__hidden"
            def __init__(self, number):
                self.shown = self.__hidden = number
            def total(self):
                return self.shown + self.__hidden

        @dataclasses.dataclass(frozen=True, slots=True)
        class User:
            id: Id

        class Lazy:
            @functools.cached_property
            def three(self):
                return 3

        def mapper(n):
            yield (User(Id(n)), Planet.EARTH), Slotted(Lazy().three + Planet.EARTH.moons)

        ((key, value),) = fs.mapreduce([7], mapper, workers=1)
        print(key == (User(7), Planet.EARTH), value.total())
    """
    assert run_code(code) == "True 8\n"


@pytest.mark.parametrize("workers", [2, None])
def test_a_partitioner_that_calls_hash_keeps_groups_whole(workers):
    code = """
        import sys, time, fastshuffle as fs

        def mapper(_):
            time.sleep(0.2)  # Slow enough for a job to turn to workers by itself.
            return zip("abcdef", "abcdef")

        options = dict(partitioner=lambda key, count: hash(key) % count, partitions=8)
        counts = fs.mapreduce(range(4), mapper, "count", workers=eval(sys.argv[1]), **options)
        print({count for _, count in counts})
    """
    assert run_code(code, workers, env={"PYTHONHASHSEED": "random"}) == "{4}\n"


def test_a_small_job_starts_no_process_and_imports_nothing_heavy(tmp_path):
    code = """
        import sys
        starts = {"subprocess.Popen", "os.fork", "os.posix_spawn", "os.exec"}
        sys.addaudithook(lambda event, _: event in starts and print(event))
        import fastshuffle as fs
        for source in (fs.read(sys.argv[1]), ["a b a"]):
            print(dict(fs.mapreduce(source, lambda line: [(w, 1) for w in line.split()], "sum")))
        print(sys.modules.keys() & {"numpy", "cloudpickle", "fsspec", "aiohttp", "tqdm"})
    """
    (path := tmp_path / "small.txt").write_text("a b a\n")
    assert run_code(code, path) == "{'a': 2, 'b': 1}\n" * 2 + "set()\n"
