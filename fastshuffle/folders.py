"""Removes a staging folder that a task may still be publishing from."""

import os
from contextlib import suppress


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
