"""CRC-32C, from the processor's instruction and from tables."""

import random

import pytest

from fastshuffle._core.runs import checksum


@pytest.mark.parametrize("portable", [False, True])
def test_every_prefix_agrees_with_the_definition(portable):
    # Long enough for two rounds of the three hardware lanes, and each kind of remainder.
    data = random.Random(0).randbytes(6200)
    state = 0xFFFFFFFF
    for size, byte in enumerate(data):
        assert checksum(data[:size], portable) == state ^ 0xFFFFFFFF
        state ^= byte
        for _ in range(8):
            state = state >> 1 ^ (0x82F63B78 if state & 1 else 0)


@pytest.mark.parametrize("portable", [False, True])
def test_the_standard_check_value(portable):
    assert checksum(b"123456789", portable) == 0xE3069283


def test_both_ways_agree_on_a_large_block():
    data = random.Random(1).randbytes(1_000_003)
    assert checksum(data) == checksum(data, portable=True)
