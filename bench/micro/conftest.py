"""The records that every stage is measured on."""

import random

import pytest

SHAPES = {
    "words": lambda rng, _: (f"word{int(2 ** rng.uniform(0, 16))}", 1),
    "integers": lambda rng, _: (rng.getrandbits(63), rng.random()),
    "ordered": lambda _, number: (number, None),
    "urls": lambda rng, _: (f"https://example.org/catalogue/item/{rng.getrandbits(32)}", None),
    "terasort": lambda rng, _: (rng.randbytes(10), rng.randbytes(90)),
    "rows": lambda rng, number: (
        (f"user{rng.randrange(10_000)}", rng.random()),
        {"id": number, "page": f"/page/{rng.randrange(500)}", "seconds": rng.random()},
    ),
}


def pytest_addoption(parser):
    parser.addoption("--records", type=int, default=500_000, help="records in each benchmark")


@pytest.fixture(scope="session", params=SHAPES)
def pairs(request):
    rng, make = random.Random(0), SHAPES[request.param]
    return [make(rng, number) for number in range(request.config.getoption("records"))]
