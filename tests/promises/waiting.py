"""Waits for what another process or thread does."""

import time

# Far longer than anything should take on a busy machine, and far shorter than a hang.
PATIENCE_SECONDS = 30


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
