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
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from fastshuffle._core.interrupts import stop_when
from fastshuffle.job.job import Site
from fastshuffle.job.link import Link
from fastshuffle.job.shipping import CallersModules, run_attempt
from fastshuffle.job.tasks import Outcome
from fastshuffle.shuffle.scratch import sweep


def main() -> None:
    connection = Connection(int(sys.argv[1]))
    os.set_inheritable(connection.fileno(), False)
    try:
        site_path, sys.argv, reports = connection.recv()
    except EOFError:
        return
    orders: SimpleQueue[Any] = SimpleQueue()
    sending = threading.Lock()

    def send(message: bytes) -> None:
        with sending, suppress(OSError):  # If the driver has gone, the listener ends us.
            connection.send_bytes(message)

    report = (lambda done: send(pickle.dumps(done))) if reports else None
    arguments = connection, orders, report, site_path
    threading.Thread(target=_listen, args=arguments, daemon=True).start()
    while order := orders.get():
        attempt_id, task, link = order
        stop_when(link.stop)
        event = run_attempt(attempt_id, partial(_run, site_path, task, link))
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
    with open(path, "rb") as file:
        places, settings, pickled = pickle.load(file)
    sys.meta_path.append(CallersModules(places))
    site: Site = pickle.loads(pickled)
    for apply in settings:
        apply()
    gc.freeze()  # Nothing loaded so far is garbage, so spare every collection the visit.
    return site


def _listen(connection: Connection, orders: SimpleQueue[Any], report: Any, site_path: str) -> None:
    link = Link()
    try:
        while (message := connection.recv())[0] != "exit":
            if message[0] == "run":
                link = Link(report)
                orders.put((*message[1], link))
            else:
                link.post(message[1])
        orders.put(None)
    except (EOFError, OSError):
        # The driver was killed. Its locks go a moment after its socket.
        time.sleep(0.05)
        sweep(os.path.dirname(os.path.dirname(site_path)))
        os.killpg(0, signal.SIGKILL)
