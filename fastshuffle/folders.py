"""Makes and removes temporary folders while other threads and processes may be using them."""

import os
import threading
from contextlib import suppress

_PATIENCE_SECONDS = 0.5
_making = threading.RLock()


def making() -> "threading.RLock":
    """Return the lock to hold while making a folder that must not outlive the process."""
    return _making


def forbid_new_folders() -> None:
    """For a process that is about to end: other threads that try now wait for ever."""
    _making.acquire(timeout=_PATIENCE_SECONDS)


def _forget_holder() -> None:
    global _making
    _making = threading.RLock()


os.register_at_fork(after_in_child=_forget_holder)


def remove_staging(path: str) -> None:
    """Remove a file or folder. A later call finishes one that was cut short.

    It is renamed first, or a folder inside it could be published while it was being emptied.
    """
    doomed = f"{path}-removed"
    _remove(doomed)
    with suppress(OSError):  # A full disk may refuse even this.
        os.rename(path, doomed)
    _remove(doomed)
    _remove(path)


def _remove(path: str) -> None:
    if os.path.isdir(path):
        import shutil

        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            os.unlink(path)
