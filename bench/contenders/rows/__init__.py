"""Sort tuples by their first two fields and iterate over the result."""

import pickle
from itertools import chain


def load_rows(path):
    return chain.from_iterable(_batches(path))


def _batches(path):
    with open(path, "rb") as file:
        while file.peek(1):
            yield pickle.load(file)
