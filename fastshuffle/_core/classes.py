"""Lets objects of classes that cannot be imported cross between processes.

Such a class (from `__main__`, a notebook or a function body) gets a random token. Records name it
by that token, and its definition travels once, beside them. A process that made the class itself
always gets its own class back, untouched.
"""

import io
import marshal
import os
import pickle
import sys
from collections.abc import Callable
from enum import Enum
from functools import cache, cached_property, lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple, NewType
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from fastshuffle._core.enums import make_enum, member_of, recipe_of
from fastshuffle.errors import ShuffleError

_tokens: WeakKeyDictionary[type, bytes] = WeakKeyDictionary()
_classes: WeakValueDictionary[bytes, type] = WeakValueDictionary()
_own: WeakSet[type] = WeakSet()
_CACHED_FUNCTION: Any = type(cache(len))


def _token_of(kind: type) -> bytes:
    if kind not in _tokens:
        _classes[_tokens.setdefault(kind, os.urandom(8))] = kind
        _own.add(kind)
    return _tokens[kind]


def find(token: bytes) -> type:
    """Return the class with this token. Stored pickles call this by name."""
    try:
        return _classes[token]
    except KeyError:
        raise ShuffleError("a value's class is not known in this process") from None


def define(token: bytes, name: str, make: Callable[..., type], arguments: tuple[Any, ...]) -> type:
    """Return the class with this token, making it if need be. Stored pickles call this by name."""
    kind = _classes.get(token)
    if kind is None:
        kind = _classes[token] = make(*arguments)
        kind.__qualname__ = name  # Keys hold it, and cloudpickle drops it.
        _tokens.setdefault(kind, token)
    return kind


def fill(kind: Any, state: tuple[Callable[[type, Any], Any], Any, dict[str, Any]]) -> None:
    """Give a copied class its attributes. Stored pickles call this by name."""
    set_attributes, attributes, members = state
    if kind not in _own:
        set_attributes(kind, attributes)
        for name, of_member in members.items():
            vars(member_of(kind, name)).update(of_member)


def _class_by_value(kind: type, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
    """Add the token to cloudpickle's account of a class, and what that account leaves out."""
    make, arguments, attributes, _, _, set_attributes = reduced
    members = {}
    if issubclass(kind, Enum):
        members = {name: vars(member) for name, member in kind.__members__.items()}
        recipes = {name: recipe_of(member) for name, member in kind.__members__.items()}
        make, arguments = make_enum, (make, arguments, recipes, type(kind))
        namespace, slots = attributes
        attributes = {name: each for name, each in namespace.items() if name not in members}, slots
    elif "__slots__" in vars(kind) and NamedTuple not in vars(kind).get("__orig_bases__", ()):
        # Without them, the copy's instances would pickle differently. NamedTuple adds its own.
        metaclass, name, bases, namespace, *rest = arguments
        slots = {"__slots__": vars(kind)["__slots__"]}
        arguments = metaclass, name, bases, namespace | slots, *rest
    definition = _token_of(kind), kind.__qualname__, make, arguments
    return define, definition, (set_attributes, attributes, members), None, None, fill


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


@cache
def _portable_pickler() -> Any:
    import cloudpickle

    class PortablePickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, target: Any) -> Any:
            kind: Any = type(target)
            if kind is CodeType:  # cloudpickle drops the file name, which tracebacks need.
                return marshal.loads, (marshal.dumps(target),)
            if kind is cached_property:
                return kind, (target.func,), {"attrname": target.attrname}
            # These two pickle as their names, which mean nothing in another `__main__`.
            if kind is _CACHED_FUNCTION and not _is_importable(target):
                return _cached, (target.__wrapped__, target.cache_parameters())
            if kind is NewType and not _is_importable(target):
                names = {"__module__": target.__module__}
                return kind, (target.__qualname__, target.__supertype__), names
            is_member = isinstance(target, Enum) and kind.__members__.get(target._name_) is target
            if is_member and not _is_importable(kind):  # A copy of its value may equal nothing.
                return member_of, (kind, target._name_)
            reduced = super().reducer_override(target)
            if not isinstance(target, type) or reduced is NotImplemented or len(reduced) < 6:
                return reduced
            return _class_by_value(target, reduced)

    return PortablePickler


def dumps(target: Any) -> bytes:
    """Pickle `target` with the definitions of its lambdas and unimportable classes."""
    file = io.BytesIO()
    _portable_pickler()(file).dump(target)
    return file.getvalue()


def _is_importable(target: type | FunctionType) -> bool:
    module = sys.modules.get(target.__module__)
    if module is None or target.__module__ == "__main__":
        return False
    found: Any = module
    for name in getattr(target, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is target


class ValuePickler(pickle.Pickler):
    """Pickles one value at a time. `classes` gathers those that readers will need."""

    def __init__(self, classes: list[type]) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file, protocol=5)
        self._reductions: dict[type, Any] = {}
        self._classes = classes

    def reducer_override(self, target: Any) -> Any:
        if isinstance(target, type):
            if target not in self._reductions:
                self._reductions[target] = self._reduce_class(target)
            return self._reductions[target]
        if type(target) is FunctionType and not _is_importable(target):
            return pickle.loads, (dumps(target),)
        return NotImplemented

    def _reduce_class(self, kind: type) -> Any:
        if _is_importable(kind):
            return NotImplemented
        if kind.__module__ == "builtins":  # Such as NoneType, or a class made by `exec`.
            return pickle.loads, (dumps(kind),)
        if kind not in self._classes:
            self._classes.append(kind)
        return find, (_token_of(kind),)

    def dumps(self, value: Any) -> bytes:
        try:
            self.dump(value)
            return self._file.getvalue()
        finally:
            self.clear_memo()
            self._file.seek(0)
            self._file.truncate()
