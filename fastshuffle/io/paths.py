"""Finds and opens files, local or behind an fsspec URL."""

import os
import re
import stat
from collections.abc import Iterator
from typing import Any

from fastshuffle.errors import InputError, MissingInputError

# A path and its size. A stream, which can be read only from its start, has no size.
Entry = tuple[str, int | None]
# The device and inode of each folder that a search is inside. A link to one of them is a loop.
Ancestors = tuple[tuple[int, int], ...]

STANDARD_INPUT = "/dev/stdin"
_HIDDEN = ("_", ".")
_WEB = ("http://", "https://")
# These name something else in each process, even when a regular file is behind them.
_PER_PROCESS = ("/dev/std", "/dev/fd/", "/proc/self/")


def is_url(path: str) -> bool:
    return "://" in path and re.match(r"(\w+::)*[a-zA-Z][\w+.-]*://", path) is not None


def is_per_process(path: str) -> bool:
    return path.startswith(_PER_PROCESS)


def absolute(path: Any) -> str:
    """Return a name that means the same in any working directory."""
    name = os.fsdecode(path)
    for prefix in ("file://", "local://"):
        name = name.removeprefix(prefix)
    if is_url(name):
        return name
    name = os.path.expanduser(name)
    if ".." in name.split("/"):  # Dropping "link/.." as text would name another folder.
        folder, base = os.path.split(name)
        name = os.path.join(os.path.realpath(folder), base)
    return os.path.abspath(name)


def locate(url: str) -> tuple[Any, str]:
    """Return the fsspec file system of `url` and the path inside it."""
    from fsspec.core import url_to_fs

    store, path = url_to_fs(url)
    return store, path


def open_file(path: str, mode: str) -> Any:
    if not is_url(path):
        if mode == "rb" and (path == STANDARD_INPUT or not os.path.isfile(path)):
            from fastshuffle.io.pipes import PipeReader

            return PipeReader(0 if path == STANDARD_INPUT else path)
        return open(path, mode, buffering=0 if mode == "rb" else -1)
    store, inner = locate(path)
    # A block size of 0 streams: not every web server answers range requests.
    stream = store.open(inner, mode, block_size=0 if path.startswith(_WEB) else 8 << 20)
    stream.store = store  # An archive closes when its file system is dropped.
    return stream


def remove_file(path: str) -> None:
    if is_url(path):
        store, inner = locate(path)
        store.rm_file(inner)
    else:
        os.unlink(path)


def list_files(pattern: Any) -> list[Entry]:
    """Return the files that a file name, folder or glob stands for."""
    if not os.fspath(pattern):
        raise MissingInputError("the input path is empty")
    path = absolute(pattern)
    try:
        entries = _remote(path) if is_url(path) else _local(path, os.fsdecode(pattern))
        found = {name: size for name, size in entries if not name.endswith("/_SUCCESS")}
    except FileNotFoundError as error:
        raise MissingInputError(f"no such input: {error.filename or path}") from None
    except (OSError, ImportError, ValueError) as error:
        raise InputError(f"cannot list {path}: {error}") from error
    if not found:
        raise MissingInputError(f"no input files in {path}")
    return list(found.items())


def _is_glob(pattern: str) -> bool:
    return re.search(r"[*?[]", pattern) is not None


def _local(path: str, pattern: str) -> Iterator[Entry]:
    if os.path.lexists(path) or not _is_glob(pattern):
        return _walk(path)
    # The pattern as given, since the working directory's own name may hold a "[".
    pattern = path if pattern.startswith(("~", "file:")) else pattern
    return _matching("/" if os.path.isabs(pattern) else ".", pattern.split("/"), ())


def _matching(path: str, steps: list[str], ancestors: Ancestors) -> Iterator[Entry]:
    """Take a glob a step at a time. Given all of it, `glob` goes round and round a link."""
    if not steps:
        yield from _walk(absolute(path), ancestors=ancestors)
        return
    step, *rest = steps
    if not _is_glob(step):
        if os.path.lexists(inner := os.path.join(path, step)):
            yield from _matching(inner, rest, () if step == ".." else ancestors)
    elif os.path.isdir(path) and (identity := _identity(os.stat(path))) not in ancestors:
        import glob

        if step == "**":
            yield from _matching(path, rest or ["*"], ancestors)
            step, rest = "*/", steps
        for name in glob.iglob(step, root_dir=path):
            yield from _matching(os.path.join(path, name), rest, (*ancestors, identity))


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _walk(*paths: str, ancestors: Ancestors = ()) -> Iterator[Entry]:
    for path in paths:
        status = os.stat(path)
        if not stat.S_ISDIR(status.st_mode):
            regular = stat.S_ISREG(status.st_mode) and not is_per_process(path)
            yield path, status.st_size if regular else None
        elif (identity := _identity(status)) not in ancestors:
            with os.scandir(path) as entries:
                inside = [each.path for each in entries if not each.name.startswith(_HIDDEN)]
            yield from _walk(*inside, ancestors=(*ancestors, identity))


def _remote(url: str) -> Iterator[Entry]:
    store, path = locate(url)
    if url.startswith(_WEB):
        store.info(path)
        yield url, None
        return
    store.invalidate_cache()
    if _is_glob(path) and not store.exists(path):
        matches = store.glob(path, detail=True)
    else:
        matches = {path: store.info(path)}
    for match, info in matches.items():
        if info["type"] != "directory":
            yield _sibling_url(url, path, match), info["size"]
            continue
        for name, inner in store.find(match, detail=True).items():
            below = name[len(match) :].split("/")
            if inner["type"] != "directory" and not any(n.startswith(_HIDDEN) for n in below):
                yield _sibling_url(url, path, name), inner["size"]


def _sibling_url(url: str, path: str, other_path: str) -> str:
    """Swap the path inside `url`, keeping its host, user and chained file systems."""
    links = url.split("::")
    at = next(n for n, link in enumerate(links) if "://" in link)
    root = links[at].rstrip("/").removesuffix(path.strip("/"))
    if not root.endswith("/"):
        root += "//" if root.endswith(":") else "/"
    links[at] = root + other_path.lstrip("/")
    return "::".join(links)
