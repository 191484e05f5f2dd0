"""Jobs that Dask workers can import, with ways to hold them up at a chosen point."""

import os
import random
import signal
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from dask_cluster import wait_until

LINES = 3000


def write_lines(path, count=LINES):
    rng = random.Random(1)
    path.write_text("".join(f"k{rng.randrange(200)} {number}\n" for number in range(count)))
    return path


def parse(line):
    key, number = line.split()
    yield key, int(number)


def listed(key, values):
    yield key, list(values)


def grouped(path):
    """Return what `parse` and `listed` must give."""
    groups = defaultdict(list)
    for line in path.read_text().splitlines():
        for key, number in parse(line):
            groups[key].append(number)
    return sorted(groups.items())


def randomly(line):
    yield os.urandom(2), int(line.split()[1])


def is_first(marker):
    """Be true for one caller only, among all processes."""
    try:
        os.close(os.open(marker, os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def die_once(marker):
    if is_first(marker):
        os.kill(os.getpid(), signal.SIGKILL)


def hold(gate):
    """Link `gate`.reached to this process's id, and wait for the test to make `gate`."""
    with suppress(FileExistsError):
        os.symlink(str(os.getpid()), f"{gate}.reached")
    wait_until(lambda: os.path.exists(gate))


def held_at(gate):
    """Wait for a callback to reach `gate`. Return the id of its process."""
    wait_until(lambda: os.path.lexists(f"{gate}.reached"))
    return int(os.readlink(f"{gate}.reached"))


def on_two_workers(mapper, folder):
    """Return `mapper`, held up until two processes have each begun a map."""
    folder = Path(folder, "arrivals")
    folder.mkdir()
    met = []

    def meeting(line):
        if not met:
            (folder / str(os.getpid())).touch()
            met.append(wait_until(lambda: len(os.listdir(folder)) > 1))
        return mapper(line)

    return meeting


def at_line(number, action, mapper=parse):
    """Return `mapper`, with `action()` before this line."""

    def acting(line):
        if line.endswith(f" {number}"):
            action()
        return mapper(line)

    return acting
