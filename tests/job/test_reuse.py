"""A reducer's list of values is filled again for the next group, unless it can still be seen."""

import gc
import weakref

import pytest

import fastshuffle as fs

SHAPES = [(1, "a"), ("b", [2]), (3,), [4, 5], (6, 7.5), None, ((8, 9), {"c": 10}), ()]
GROUPS = {key: [SHAPES[(key * 3 + n) % 8] for n in range(key % 5 + 1)] for key in range(400)}
PAIRS = [(key, value) for key, values in GROUPS.items() for value in values]


@pytest.mark.parametrize("keep", [lambda v: v, list, iter, lambda v: v[-1:], lambda v: ()])
@pytest.mark.parametrize("every", [1, 3])
def test_what_a_reducer_keeps_never_changes(keep, every):
    kept = {}

    def reducer(key, values):
        assert values == GROUPS[key]
        if key % every == 0:
            kept[key] = keep(values)
        else:
            values[:] = [(None, None), "left behind"] * (key % 4)
        return []

    fs.mapreduce(PAIRS, reducer=reducer, workers=0)
    assert len(kept) == len(range(0, 400, every))
    for key, values in kept.items():
        assert list(values) == list(keep(GROUPS[key]))


def test_a_cycle_through_a_refilled_tuple_is_collected():
    class Marker:
        pass

    markers = weakref.WeakSet()

    def reducer(key, values):
        if key:
            markers.add(marker := Marker())
            values[0][0].extend([values[0], marker])
        return []

    fs.mapreduce([(0, ("plain",)), (1, ([],))], reducer=reducer, workers=0)
    gc.collect()
    assert not markers
