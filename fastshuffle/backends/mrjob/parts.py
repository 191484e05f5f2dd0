"""Keeps a step's parts out of its output folder until all of them are whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fastshuffle import Scratch
from fastshuffle.io.parts import writing
from fastshuffle.io.staging import LocalStaging


@contextmanager
def staged_parts(output: str, scratch: Scratch) -> Iterator[str]:
    """Give a folder whose files move to `output` if the block ends cleanly.

    As in mrjob, `output` is there for tasks to write in, and what it already holds stays.
    """
    is_new = not os.path.lexists(output)
    staging = LocalStaging(output if is_new else os.path.join(output, "_parts"))
    scratch.guard(staging.path)
    folder = os.path.join(staging.path, "parts")
    try:
        with writing(output):
            staging.create()
            os.mkdir(folder)
            os.makedirs(output, exist_ok=True)
        yield folder
        with writing(output):
            if is_new and not os.listdir(output):
                os.rename(folder, output)
            else:
                _move_each(folder, output)
    except BaseException:
        if is_new:
            with suppress(OSError):
                os.rmdir(output)
        raise
    finally:
        staging.remove()


def _move_each(folder: str, output: str) -> None:
    names = sorted(os.listdir(folder))
    try:
        for name in names:
            os.rename(os.path.join(folder, name), os.path.join(output, name))
    except BaseException:
        for name in set(names).difference(os.listdir(folder)):
            os.remove(os.path.join(output, name))
        raise
