"""The native loops read and write what mrjob's protocols do, and fail as they do."""

from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mrjob import protocol

from fastshuffle._core.mrjob_loops import run_mapper, write_all
from fastshuffle._core.mrjob_protocols import Lines, Pairs
from fastshuffle.backends.mrjob.task import _FORMATS

NATIVE = [kind for kind in _FORMATS if protocol.simplejson or "Simple" not in kind.__name__]
EDGES = st.sampled_from([2**63 - 1, 2**63, -(2**63), -(2**63) - 1, 10**18, "\x7f", "\ud800", 1e16])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary() | EDGES
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(SCALARS, inner),
    max_leaves=5,
)
TOKENS = [b"\t", b"\r", b"\0", b"\xff", "é".encode(), b", ", b" ", b"9" * 18, b'"a"', b'"a":']
TOKENS += rb'[ ] { } " \ \u00e9 0 1 - . e , null NaN true'.split()
FIELDS = st.lists(st.sampled_from(TOKENS), max_size=5).map(b"".join)


def outcome(function):
    try:
        return repr(function())
    except Exception as error:
        return type(error)


def read_natively(kind, lines):
    found = []
    pairs = Pairs(lines, kind().read, *_FORMATS[kind])
    run_mapper(lambda *pair: found.append(pair), pairs, Lines(None, None, None, False))
    return found


@pytest.mark.parametrize("kind", NATIVE)
@settings(max_examples=150)
@given(VALUES, VALUES)
def test_records_are_written_and_read_back_alike(kind, key, value):
    def write_natively():
        file = BytesIO()
        write_all([(key, value)], Lines(file.write, kind().write, *_FORMATS[kind]))
        return file.getvalue()

    written = outcome(write_natively)
    assert written == outcome(lambda: kind().write(key, value) + b"\n")
    if isinstance(written, str):
        assert_read_alike(kind, list(BytesIO(write_natively())) * 2)


@pytest.mark.parametrize("kind", NATIVE)
@settings(max_examples=200)
@given(FIELDS, st.sampled_from([b"", b'"k"\t', b"[1, 2]\t"]), st.sampled_from([b"", b"\r\n"]))
def test_any_line_is_read_alike(kind, field, before, ending):
    assert_read_alike(kind, [before + field + ending])
    assert_read_alike(kind, [b"1\t1", field + b"\t1", b"1\t1"])


def assert_read_alike(kind, lines):
    expected = outcome(lambda: [kind().read(line.rstrip(b"\r\n")) for line in lines])
    assert outcome(lambda: read_natively(kind, lines)) == expected


def test_a_value_that_contains_itself_fails_as_in_json():
    value = []
    value.append(value)
    lines = Lines(None, protocol.StandardJSONProtocol().write, "json", True)
    with pytest.raises(ValueError, match="Circular"):
        write_all([(1, value)], lines)
