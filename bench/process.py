"""Runs one command to its end, and measures either its time or its memory."""

import compileall
import contextlib
import mmap
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from bench.digests import BenchError

ROOT = Path(__file__).resolve().parent.parent
SAMPLE_SECONDS = 0.01

# Engines and S3 clients look up outside addresses and real credentials unless told otherwise.
LOOPBACK = {
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "localhost",
    "AWS_ACCESS_KEY_ID": "bench",
    "AWS_SECRET_ACCESS_KEY": "bench",
    "AWS_EC2_METADATA_DISABLED": "true",
}

Command = Sequence[str | Path]


class Peak(NamedTuple):
    """The most resident memory, and the most processes, that a tree had at one time."""

    mib: float
    processes: int


def compile_package() -> None:
    """Do as pip does, or under PYTHONDONTWRITEBYTECODE every run would compile our source."""
    for folder in ROOT / "fastshuffle", ROOT / "bench" / "contenders":
        compileall.compile_dir(folder, quiet=1)


def warm_memory(mib: float) -> None:
    """Touch and free this much memory, so that no contender depends on who ran before it.

    A virtual machine hands idle pages back to its host, and they then cost many times more.
    """
    with mmap.mmap(-1, int(mib + 1) << 20, flags=mmap.MAP_PRIVATE | mmap.MAP_ANON) as pages:
        if hasattr(mmap, "MADV_HUGEPAGE"):
            pages.madvise(mmap.MADV_HUGEPAGE)
        with memoryview(pages) as view:
            view[::4096] = bytes(len(view) // 4096)


def seconds(command: Command, environment: Mapping[str, str], log: Path) -> float:
    with _started(command, environment, log) as (process, start):
        process.wait()
        return time.perf_counter() - start


def peak(command: Command, environment: Mapping[str, str], log: Path) -> Peak:
    """Sample the process tree. Pages that processes share count once for each of them."""
    most_bytes, most_processes = 0, 1
    with _started(command, environment, log) as (process, _):
        root = psutil.Process(process.pid)
        while process.poll() is None:
            sizes = _resident_bytes(root)
            most_bytes = max(most_bytes, sum(sizes))
            most_processes = max(most_processes, len(sizes))
            time.sleep(SAMPLE_SECONDS)
    return Peak(most_bytes / 2**20, most_processes)


def _resident_bytes(root: psutil.Process) -> list[int]:
    sizes = []
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                sizes.append(member.memory_info().rss)
    return [size for size in sizes if size]  # A zombie has none.


@contextlib.contextmanager
def _started(
    command: Command, environment: Mapping[str, str], log: Path
) -> Iterator[tuple[subprocess.Popen[bytes], float]]:
    search_path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    env = {**os.environ, **LOOPBACK, "PYTHONPATH": search_path, **environment}
    with log.open("wb") as file:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=env, process_group=0
        )
    try:
        yield process, start
    finally:
        # A straggler, such as a JVM that is still stopping, would slow the next run.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if process.returncode:
        words = " ".join(map(str, command))
        last = "\n".join(log.read_text(errors="replace").splitlines()[-25:])
        raise BenchError(f"exit status {process.returncode} from {words}\n{last}")
