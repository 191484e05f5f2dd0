"""Values come back as they went in, types included."""

import copyreg
import math
import pickle
import struct
from collections import Counter, OrderedDict, defaultdict, deque
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Flag
from fractions import Fraction
from functools import partial
from pathlib import Path
from threading import Lock
from types import SimpleNamespace
from uuid import UUID, SafeUUID
from zoneinfo import TZPATH, ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from key_strategies import EDGES, Colour, Letter, Level, Point, Version, numbers, strings
from stages import pairs_of, sorted_source

import fastshuffle as fs
from fastshuffle import ShuffleError, desc
from fastshuffle._core.decoder import Decoder
from fastshuffle._core.encoder import Encoder

scalars = st.one_of(
    st.none(), numbers, strings, st.binary(), st.dates(), st.datetimes(), st.timedeltas()
)
values = st.recursive(
    scalars,
    lambda inner: st.one_of(
        st.lists(inner, max_size=4),
        st.lists(inner, max_size=4).map(tuple),
        st.dictionaries(scalars, inner, max_size=4),
        st.builds(Point, inner, inner),
    ),
    max_leaves=10,
)


def round_trip(value):
    return Decoder().decode(Encoder([]).encode(value))


@given(values)
def test_built_ins_come_back(value):
    assert repr(round_trip(value)) == repr(value)


class Tagged(Point):
    pass


class Text(str):
    pass


@pytest.mark.parametrize(
    "value",
    [
        EDGES,
        [letter * size for letter in ("a", "é", b"a") for size in (0, 1, 127, 128, 16384)],
        *[-0.0, math.inf, 1j, Decimal("-0.10"), Decimal("snan"), Fraction(1, 3), range(3)],
        *[date.min, date.max, datetime.min, datetime.max, timedelta.min, timedelta.max],
        *[datetime(2024, 1, 1, fold=1), datetime(2024, 1, 1, tzinfo=UTC), time(1, 2)],
        *[{1}, frozenset({1}), bytearray(b"a"), deque([1], 3), Counter("aab"), OrderedDict(b=1)],
        *[defaultdict(list, a=[1]), Path("a"), UUID(int=1), desc((1, "a")), Ellipsis, int, len],
        *[Colour.RED, Level.LOW, Letter.FIRST, Version(1, "a", 2), Tagged(1, 2), Text("a")],
        *[np.int8(1), np.float64(1), np.True_, np.datetime64(1, "ns"), np.eye(2, dtype="f4")],
        *[type(None), type(len), type(lambda: 0), NotImplemented],
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_type_is_kept(value):
    back = round_trip(value)
    assert (type(back), repr(back)) == (type(value), repr(value))


def test_a_nan_keeps_its_bits():
    bits = struct.pack("<Q", 0xFFF8_0000_0000_1234)
    assert struct.pack("<d", round_trip(*struct.unpack("<d", bits))) == bits


@dataclass
class Box:
    item: object
    label: str = "box"


class Slotted:
    __slots__ = ("__dict__", "hidden")


class Forgetful:
    def __getstate__(self):
        return {"kept": self.kept}


class Listed(list):
    pass


class Registered:
    pass


copyreg.pickle(Registered, lambda _: (str, ("registered",)))


def with_attributes(target, **attributes):
    for name, value in attributes.items():
        setattr(target, name, value)
    return target


def is_pickled(value):
    return Encoder([]).encode(value)[0] == 0x1A


@given(values)
def test_objects_come_back(value):
    boxes = [Box(value), SimpleNamespace(inner=Box(deepcopy(value)), n=1)]
    assert repr(round_trip(boxes)) == repr(boxes)


def test_plain_objects_need_no_pickle():
    value = Box([Version(1, 2), {"a": SimpleNamespace(b=())}, date.max], "é")
    assert not is_pickled(value)
    assert round_trip(value) == value
    assert is_pickled(Box("x" * 100_000))


@pytest.mark.parametrize(
    "value",
    [
        with_attributes(Slotted(), hidden=1, seen=2),
        with_attributes(Forgetful(), kept=1, dropped=2),
        with_attributes(Listed([1]), seen=2),
        with_attributes(KeyError("k"), seen=2),
        with_attributes(Registered(), seen=2),
        with_attributes(partial(max, 1), seen=2),
        object(),
        Box(Fraction(1, 3)),
        Box(math.sin),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_object_with_more_than_attributes_is_left_to_pickle(value):
    assert is_pickled(value)
    assert pickle.dumps(round_trip(value)) == pickle.dumps(pickle.loads(pickle.dumps(value)))


class Access(Flag):
    READ = 1
    WRITE = 2
    SEE = 1


NUMPY_TYPES = ["U5", "?", "q", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
offsets = st.timedeltas(timedelta(hours=-23.99), timedelta(hours=23.99)).map(timezone)
zones = offsets | st.sampled_from([UTC, ZoneInfo("Europe/Paris"), ZoneInfo("Asia/Kathmandu")])
atoms = st.one_of(
    st.datetimes(timezones=zones).map(lambda moment: moment.replace(fold=0)),
    st.uuids(),
    st.sampled_from([Colour.RED, Level.LOW, Letter.FIRST, Access.SEE, Access.WRITE]),
    st.sampled_from(NUMPY_TYPES).flatmap(lambda code: arrays(code, 1)).map(lambda row: row[0]),
)


@given(atoms)
def test_common_immutable_values_need_no_pickle(value):
    for held in value, Box([value, value]):
        assert not is_pickled(held)
        assert repr(round_trip(held)) == repr(held)
    assert pickle.dumps(round_trip(value)) == pickle.dumps(value)


@pytest.mark.parametrize(
    "value",
    [
        datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
        datetime(2024, 1, 1, tzinfo=ZoneInfo.no_cache("Europe/Paris")),
        datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=1), "CET")),
        UUID(int=1, is_safe=SafeUUID.safe),
        Access.READ | Access.WRITE,
        Access(0),
        np.longdouble(1) / 3,
    ],
    ids=repr,
)
def test_their_unusual_kin_lose_nothing(value):
    back = round_trip(value)
    assert (type(back), repr(back)) == (type(value), repr(value))
    assert getattr(back, "is_safe", None) == getattr(value, "is_safe", None)


@pytest.mark.parametrize(("code", "bits"), [("f2", 0x7C01), ("f4", 0x7F800001), ("f4", 0xFFC00001)])
def test_a_numpy_nan_keeps_its_bits(code, bits):
    value = np.array([bits], code.replace("f", "u")).view(code)[0]
    assert round_trip(value).tobytes() == value.tobytes()


def test_a_numpy_string_keeps_its_final_nuls():
    assert round_trip(np.str_("a\0")) == "a\0"
    for kind, short, long in (np.str_, "a", "a\0"), (np.bytes_, b"a", b"a\0"):
        counts = fs.reduce([(short, 1), (long, 2), (kind(long), 4)], "sum")
        assert list(counts) == [(short, 1), (long, 6)]


@pytest.mark.parametrize(
    ("value", "stored", "unknown"),
    [
        (datetime(2024, 1, 1, tzinfo=ZoneInfo("Europe/Paris")), b"Paris", "Pariz"),
        (Access.WRITE, b"WRITE", "WROTE"),
        (np.int16(1), b"i2", "V2"),
    ],
)
def test_a_name_that_the_reader_does_not_know_is_an_error(value, stored, unknown):
    with pytest.raises(ShuffleError, match=unknown):
        Decoder().decode(Encoder([]).encode(value).replace(stored, unknown.encode()))


def test_a_zone_from_a_file_is_left_to_pickle():
    path = next(path for folder in TZPATH if (path := Path(folder, "UTC")).exists())
    for key in None, "UTC", "No/Such":
        with path.open("rb") as file, pytest.raises(pickle.PicklingError):
            round_trip(datetime(2024, 1, 1, tzinfo=ZoneInfo.from_file(file, key)))


def test_what_an_object_holds_twice_stays_one():
    box = Box([[]] * 2)
    first, second = round_trip(box).item
    assert first is second
    first, second = round_trip(Box([([],)] * 2)).item
    assert first[0] is second[0]
    box.item = [box]
    assert (copy := round_trip(box)).item[0] is copy
    box.item = vars(box)
    assert (copy := round_trip(box)).item["item"] is copy.item


def test_a_class_may_gain_a_setstate_after_its_objects_were_stored(monkeypatch):
    stored = Encoder([]).encode(Box(1))
    monkeypatch.setattr(Box, "__setstate__", lambda box, old: box.__init__([old["item"]]), False)
    assert Decoder().decode(stored) == Box([1])


def test_field_names_that_are_alike_stay_apart():
    record = {f"a{first}b{second}c": first for first in range(40) for second in range(40)}
    assert round_trip([record, record]) == [record, record]


def test_functions_and_local_classes_come_back():
    class Local:
        pass

    offset = 3
    instance, function = round_trip((Local(), lambda x: x + offset))
    assert (type(instance), function(1)) == (Local, 4)


@pytest.mark.parametrize("depth", [63, 64, 65, 200])
@pytest.mark.parametrize("wrap", [lambda x: [x], lambda x: Point(x, 0), desc])
def test_deep_values_come_back(wrap, depth):
    value = date.min
    for _ in range(depth):
        value = wrap(value)
    assert round_trip(value) == value


def test_a_value_that_contains_itself_comes_back():
    value = {"children": []}
    value["children"] += [value, value]
    back = round_trip(value)
    assert back["children"][1] is back


def test_values_are_captured_when_they_are_given():
    def reusing():
        plain, pickled = [], set()
        for number in range(3):
            plain.append(number)
            pickled.add(number)
            yield plain, (plain, pickled)

    expected = [([*range(n)], ([*range(n)], {*range(n)})) for n in (1, 2, 3)]
    assert pairs_of(sorted_source(reusing())) == expected


def test_a_value_that_cannot_be_pickled_is_named_and_harms_no_other():
    encoder = Encoder([])
    with pytest.raises(TypeError, match="lock") as raised:
        encoder.encode(deque([{1}, Lock()]))
    assert "deque" in raised.value.__notes__[0]
    assert Decoder().decode(encoder.encode({2})) == {2}


def test_a_value_that_is_cut_short_is_an_error():
    encoded = Encoder([]).encode([1000, 1.5, "é", "a", b"b", {"name": (2**70, date.min)}])
    for size in range(len(encoded)):
        with pytest.raises(ShuffleError, match="malformed"):
            Decoder().decode(encoded[:size])
