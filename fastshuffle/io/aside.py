"""Where a reader puts bytes that it must come back to: in the scratch space of its task."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO, Any

# Writes some pieces to a new file, and returns its path.
Store = Callable[[Iterable[Any]], str]

_store: ContextVar[Store | None] = ContextVar("store", default=None)


@contextmanager
def storing_with(store: Store) -> Iterator[None]:
    token = _store.set(store)
    try:
        yield
    finally:
        _store.reset(token)


@contextmanager
def set_aside(pieces: Iterable[Any]) -> Iterator[IO[bytes]]:
    """Give a nameless file of `pieces`. Outside a task, it is in the system's temporary folder."""
    if store := _store.get():
        with open(path := store(pieces), "rb") as stored:
            os.unlink(path)
            yield stored
        return
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.writelines(pieces)
        file.seek(0)
        yield file
