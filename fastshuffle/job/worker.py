"""The main program of a worker process."""

import gc
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

from fastshuffle._core.interrupts import end_group_after, stop_when
from fastshuffle.errors import ScratchError
from fastshuffle.job.channel import Channel
from fastshuffle.job.job import Site
from fastshuffle.job.link import Link
from fastshuffle.job.shipping import CallersModules, run_attempt
from fastshuffle.job.tasks import Outcome
from fastshuffle.shuffle.scratch import sweep

# For the listener to sweep in, once the driver has gone.
_GRACE_SECONDS = 2


def main() -> None:
    process, driver = os.getpid(), os.getppid()
    channel = Channel(int(sys.argv[1]))
    try:
        site_path, folders, sys.argv, reports = pickle.loads(channel.receive())
    except (EOFError, OSError):
        return
    orders: SimpleQueue[Any] = SimpleQueue()
    sending = threading.Lock()

    def send(message: bytes) -> None:
        with sending, suppress(OSError):  # If the driver has gone, the listener ends us.
            channel.send(message)

    report = (lambda done: send(pickle.dumps(done))) if reports else None
    arguments = channel, orders, report, folders
    threading.Thread(target=_listen, args=arguments, daemon=True).start()
    # The listener hears nothing if a callback keeps the GIL, or the driver's fork its socket.
    threading.Thread(target=end_group_after, args=(driver, _GRACE_SECONDS), daemon=True).start()
    while order := orders.get():
        attempt_id, task, link = order
        stop_when(link.stop)
        event = run_attempt(attempt_id, partial(_run, site_path, task, link))
        if os.getpid() != process:  # A callback forked, and its child has unwound to here.
            os._exit(1)
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        send(event)


def _run(site_path: str, task: bytes, link: Link) -> Outcome:
    site = _load_site(site_path)
    outcome: Outcome = pickle.loads(task).run(site, link)
    return outcome


@cache
def _load_site(path: str) -> Site:
    try:
        with open(path, "rb") as file:
            stored = file.read()
    except OSError as error:
        raise ScratchError(f"cannot read the job from {path}: {error.strerror}") from error
    places, settings, pickled = pickle.loads(stored)
    sys.meta_path.append(CallersModules(places))
    site: Site = pickle.loads(pickled)
    for apply in settings:
        apply()
    gc.freeze()  # Nothing loaded so far is garbage, so spare every collection the visit.
    gc.enable()
    return site


def _listen(channel: Channel, orders: SimpleQueue[Any], report: Any, folders: list[str]) -> None:
    link = Link()
    try:
        while (message := pickle.loads(channel.receive()))[0] != "exit":
            if message[0] == "run":
                link = Link(report)
                orders.put((*message[1], link))
            else:
                link.post(message[1])
        orders.put(None)
    except (EOFError, OSError):
        # The driver was killed. Its locks go a moment after its socket.
        time.sleep(0.05)
        for folder in folders:
            sweep(os.path.dirname(folder))
        os.killpg(0, signal.SIGKILL)
