"""Runs Dask's own tests with the backend, and marks those that computed one of its graphs."""

import dask
import pytest
from dask.callbacks import Callback

from fastshuffle.backends.dask import install


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not item.get_closest_marker("network")]


@pytest.fixture(autouse=True)
def backend(record_property):
    keys = []
    with (
        install(),
        # Dask's tests ask for another scheduler where it matters to them.
        dask.config.set(scheduler="sync"),
        Callback(posttask=lambda key, *_: keys.append(key)),
    ):
        yield
    if "fastshuffle-" in str(keys):
        record_property("fastshuffle", "ran")
