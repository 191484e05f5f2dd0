"""Sends jobs to other processes, and their outcomes and exceptions back."""

import gc
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from typing import Any

from fastshuffle._core.classes import dumps
from fastshuffle.errors import TaskError
from fastshuffle.job.link import Event


def run_attempt(attempt_id: int, work: Callable[[], Any]) -> bytes:
    """Return the pickled event that ends an attempt."""
    try:
        return dumps(Event(attempt_id, "done", work()))
    except BaseException as error:
        event = dumps(Event(attempt_id, "failed", _sendable(error)))
    gc.collect()  # The error's frames hold buffers and open files, and this process goes on.
    return event


def _sendable(error: BaseException) -> BaseException:
    """Return `error`, or as much of it as survives pickling."""
    from tblib import pickling_support

    makers: list[Callable[[BaseException], BaseException]]
    makers = [lambda whole: whole, _picklable_part, _described]
    for make in makers:
        with suppress(Exception):
            candidate = make(error).with_traceback(error.__traceback__)
            if notes := getattr(error, "__notes__", None):
                candidate.__notes__ = notes
            pickling_support.install(candidate)
            pickle.loads(dumps(candidate))
            return candidate
    return _described(error)


def _picklable_part(error: BaseException) -> BaseException:
    if isinstance(error, BaseExceptionGroup):
        return error.derive([_sendable(each) for each in error.exceptions])
    bare = type(error).__new__(type(error))
    bare.args = (str(error),)
    with suppress(Exception):
        bare.args = pickle.loads(dumps(error.args))
    if error.__cause__ is not None:
        bare.__cause__ = _sendable(error.__cause__)
    for name, value in vars(error).items():
        with suppress(Exception):
            vars(bare)[name] = pickle.loads(dumps(value))
    return bare


def _described(error: BaseException) -> BaseException:
    from traceback import format_exception_only

    return TaskError(format_exception_only(error)[0].strip())


def interpreter_settings() -> list[Callable[[], object]]:
    """Return calls that make another process compute as this one does."""
    calls: list[Callable[[], object]] = [
        partial(sys.setrecursionlimit, sys.getrecursionlimit()),
        partial(sys.set_int_max_str_digits, sys.get_int_max_str_digits()),
    ]
    if decimal := sys.modules.get("decimal"):
        calls.append(partial(decimal.setcontext, decimal.getcontext()))
    if locale := sys.modules.get("locale"):
        calls.append(partial(locale.setlocale, locale.LC_ALL, locale.setlocale(locale.LC_ALL)))
    return calls


def module_places() -> dict[str, tuple[str | None, list[str] | None]]:
    """Return each loaded module's file and package folders."""
    places = {}
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__dict__", {}).get("__spec__")
        if spec is not None and name.partition(".")[0] not in sys.stdlib_module_names:
            with suppress(Exception):  # A namespace package's folders are worked out lazily.
                folders = spec.submodule_search_locations
                origin = spec.origin if spec.has_location else None
                places[name] = origin, None if folders is None else list(folders)
    return places


class CallersModules:
    """Finds the modules that the caller loaded from places that are not on its path."""

    def __init__(self, places: dict[str, tuple[str | None, list[str] | None]]) -> None:
        self._places = places

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        file, folders = self._places.get(name, (None, None))
        if file is not None:
            return spec_from_file_location(name, file, submodule_search_locations=folders)
        if folders is None and not any(other.startswith(f"{name}.") for other in self._places):
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = folders or []
        return spec
