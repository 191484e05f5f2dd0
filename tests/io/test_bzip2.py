"""The fast bzip2 decoder gives what the strict one gives, and fails where it fails."""

import bz2
import io
import random

import pytest

from fastshuffle.io.compression import decompressing

TEXT = bytes(random.Random(1).choices(b"ab \n", k=250_000))
MEMBER, EMPTY = bz2.compress(TEXT, 1), bz2.compress(b"")


def outcome(raw):
    with raw, decompressing(raw, "bz2") as stream:
        try:
            return stream.read()
        except (OSError, EOFError) as error:
            return repr(error)


def assert_agree(save, data):
    found = outcome(io.FileIO(save("a.bz2", data)))
    assert found == outcome(io.BytesIO(data))
    return found


@pytest.mark.parametrize("gap", [b"", b"\0", bytes(9), EMPTY])
def test_every_member_is_read(save, gap):
    for data in gap + MEMBER + MEMBER, MEMBER + gap + MEMBER, MEMBER + MEMBER + gap:
        assert assert_agree(save, data) == TEXT * 2


@pytest.mark.parametrize("rest", [b"X", b"BZh9", b"X" + MEMBER[1:], MEMBER[:-1], b"X" + EMPTY])
def test_a_damaged_later_member_is_an_error(save, rest):
    assert "Error" in assert_agree(save, MEMBER + rest)


def test_flipped_bits(save):
    rng = random.Random(1)
    member = bz2.compress(TEXT[:2000])
    for _ in range(600):
        data = bytearray(member * 2)
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        found = outcome(io.FileIO(save("a.bz2", bytes(data))))
        assert found == TEXT[:2000] * 2 or "Error" in found


def test_a_sound_file_needs_only_the_fast_decoder(save, monkeypatch):
    monkeypatch.setattr(bz2, "BZ2Decompressor", None)
    with io.FileIO(save("a.bz2", MEMBER * 20)) as raw, decompressing(raw, "bz2") as stream:
        assert stream.read(2 * len(TEXT)) == TEXT * 2
        assert len(MEMBER) < raw.tell() < 10 * len(MEMBER)
        assert stream.read() == TEXT * 18
