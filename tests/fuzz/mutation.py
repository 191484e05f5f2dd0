"""Spoils bytes in the ways that tend to find faults in parsers."""

_EDGE_BYTES = [0, 1, 0x7F, 0x80, 0xFF]
_EDGE_NUMBERS = [0, 1, (1 << 30) + 1, (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 63, (1 << 64) - 1]


def overwritten(random, data):
    """Return as many bytes, a few of them changed."""
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 5]) if data else 0):
        at = random.randrange(len(data))
        patch = random.choice(
            [
                [data[at] ^ 1 << random.randrange(8)],
                [(data[at] + random.choice([-1, 1])) % 256],
                [random.choice(_EDGE_BYTES)],
                [random.randrange(0x28)],  # The tags of keys and values.
                random.choice(_EDGE_NUMBERS).to_bytes(8, "little")[: random.choice([4, 8])],
                data[random.randrange(len(data)) :][:12],
            ]
        )[: len(data) - at]
        data[at : at + len(patch)] = patch
    return bytes(data)


def mutated(random, data):
    start, end = sorted(random.randint(0, len(data)) for _ in range(2))
    return random.choice(
        [
            overwritten(random, data),
            overwritten(random, data),
            data[:end],
            data[:start] + data[end:],
            data[:start] + data[start:end][:4] * random.choice([2, 300]) + data[end:],
            data[:start] + random.randbytes(random.randint(1, 9)) + data[start:],
        ]
    )


def jumble(random, pieces, most):
    return pieces[0][:0].join(random.choices(pieces, k=random.randint(0, most)))
