"""The adapter against dict and sorted, in memory and through Writer and Reader."""

import gc
import math
import pickle
import random
import weakref
from itertools import count, repeat
from operator import itemgetter

import pytest
from engine_programs import KEYS, ORDERED_KEYS, Odd, random_pairs

from fastshuffle import Config, ShuffleError
from fastshuffle._core.distinct import KeySet, packed
from fastshuffle.backends.adapter import Task, resident_bytes

BUDGETS = {"tiny": {"memory": "1MB", "sort_buffer": "64KB"}, "ample": {"memory": "256MB"}}


@pytest.fixture
def spills():
    return []


@pytest.fixture(params=BUDGETS)
def task(request, scratch, spills):
    config = Config(tmp=scratch, **BUDGETS[request.param])
    return Task(config, on_spill=lambda *sizes: spills.append(sizes))


def grouped(*sides):
    groups = {}
    for side, pairs in enumerate(sides):
        for key, value in pairs:
            groups.setdefault(key, [[] for _ in sides])[side].append(value)
    return groups


def listed(groups):
    found = [(key, [list(values) for values in sides]) for key, sides in groups]
    assert len(dict(found)) == len(found)
    return dict(found)


@pytest.mark.parametrize("kind", KEYS)
def test_groups_are_those_of_a_dict(task, spills, kind):
    rng = random.Random(kind)
    sides = [random_pairs(rng, kind, count) for count in (9000, 0, 3000)]
    assert listed(task.group(enumerate(sides), 3)) == grouped(*sides)
    assert bool(spills) == (task.memory_bytes == 1 << 20)


def test_many_keys_are_sorted_and_keep_their_first_form(task, spills):
    pairs = [(form(n), n) for form in (float, int, complex) for n in range(40_000)]
    groups = listed(task.group([(0, pairs)]))
    assert groups == grouped(pairs)
    assert set(map(type, groups)) == {float}
    assert spills


def test_large_groups_that_share_a_hash_outlive_the_loop(task):
    pairs = [(Odd(n % 2), "v" * 50 + str(n)) for n in range(40_000)]
    pairs += [(Odd(2), "rare")] + [(n, n) for n in range(40_000)]
    groups = dict(task.group([(0, pairs)]))
    for key, (expected,) in grouped(pairs[:40_001]).items():
        (values,) = groups[key]
        assert len(values) == len(expected)
        assert list(values) == list(values) == pickle.loads(pickle.dumps(values)) == expected


def test_each_nan_is_alone(task):
    pairs = [(float("nan") if n % 100 == 0 else n, n) for n in range(40_000)]
    alone = [sides for key, sides in task.group([(0, pairs)]) if key != key]
    assert sorted(alone) == [[[n]] for n in range(0, 40_000, 100)]


@pytest.mark.parametrize("before", [0, 40_000])
@pytest.mark.parametrize("key", [[1], (1, [2])])
def test_unhashable_keys_are_refused(task, before, key):
    with pytest.raises(TypeError, match="unhashable"):
        list(task.group([(0, [*((n, n) for n in range(before)), (key, 0)])]))


def test_an_abandoned_loop_leaves_no_files(task):
    gc.disable()
    try:
        next(task.group([(0, ((n, n) for n in range(40_000)))]))
    finally:
        gc.enable()


def test_folds_merge_in_order(task):
    rng = random.Random(1)
    pairs = [(rng.randrange(20_000), f"{n},") for n in range(60_000)]
    partly = task.fold_partly(pairs, lambda text: f"{text}", str.__add__)
    expected = grouped(pairs)
    folded = list(task.fold(partly, str.__add__))
    assert sorted(folded) == sorted((key, "".join(texts)) for key, (texts,) in expected.items())
    assert dict(task.fold(pairs, None)) == {key: texts[0] for key, (texts,) in expected.items()}


@pytest.mark.parametrize("key_count", [10, 60_000])
@pytest.mark.parametrize("odd", [[], [3.0, True, 2**70, float("nan"), float("nan"), Odd(1)]])
def test_distinct_gives_the_first_of_each_key(task, key_count, odd):
    rng = random.Random(3)
    kinds = [int, str, lambda n: (f"é\0{n}" * (n % 90), (None, b"%d" % n))]
    keys = [rng.choice(kinds)(rng.randrange(key_count)) for _ in range(100_000)]
    keys[70_000:70_000] = odd
    thinned = list(task.thin(keys))
    assert len(thinned) < len(keys)
    lists = [thinned[start : start + 1000] for start in range(0, len(thinned), 1000)]
    batches = [packed(each) or each for each in lists]
    assert sum(isinstance(each, list) for each in batches) in ((1, 2) if odd else (0,))
    assert sorted(map(repr, task.distinct(batches))) == sorted(map(repr, dict.fromkeys(keys)))


def test_packed_keys_that_are_cut_short_are_refused():
    whole = packed(["a" * 200])
    for end in range(1, len(whole)):
        with pytest.raises(ShuffleError):
            KeySet().admit(whole[:end])


def test_a_partial_fold_grows_only_where_keys_repeat():
    task, rng = Task(Config(memory="256MB")), random.Random(2)
    taken = count()
    first = next(task.fold_partly(zip(taken, repeat("")), None, str.__add__))
    assert next(taken) == first[0] + 1 < 50_000

    pairs = [(rng.randrange(200_000), f"{n},") for n in range(800_000)]
    partly = list(task.fold_partly(pairs, None, str.__add__))
    expected = {key: "".join(texts) for key, (texts,) in grouped(pairs).items()}
    assert len(expected) < len(partly) < 1.5 * len(expected)
    assert dict(task.fold(partly, str.__add__)) == expected


def test_heavy_values_are_let_go_before_the_count_is_reached(scratch):
    class Heavy(bytearray):
        pass

    live, most = weakref.WeakValueDictionary(), 0

    def pairs():
        nonlocal most
        for number in range(2000):
            value = live[number] = Heavy(b"x" * 200_000)
            most = max(most, len(live))
            yield number, value

    task = Task(Config(memory="32MB", tmp=scratch), resident_bytes)
    assert sum(1 for _ in task.fold_partly(pairs(), None, None)) == 2000
    assert most < 600


@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize("kind", ORDERED_KEYS)
def test_sorts_are_stable(task, kind, ascending):
    pairs = random_pairs(random.Random(kind), kind, 9000)
    expected = sorted(pairs, key=itemgetter(0), reverse=not ascending)
    assert list(task.sort(pairs, None, ascending, sorted)) == expected
    assert list(task.sort(pairs, itemgetter(0), ascending, sorted)) == expected


@pytest.mark.parametrize("ascending", [True, False])
def test_a_late_key_of_another_kind_is_left_to_python(task, ascending):
    from decimal import Decimal

    pairs = [((n % 50, True, 1.0, -math.inf)[n % 4], n) for n in range(9000)]
    pairs.insert(8000, (Decimal(1), "late"))
    expected = sorted(pairs, key=itemgetter(0), reverse=not ascending)
    assert repr(list(task.sort(pairs, None, ascending, sorted))) == repr(expected)
    with pytest.raises(TypeError, match="not supported between"):
        list(task.sort([*pairs[:8000], (None, 0)], None, ascending, sorted))
