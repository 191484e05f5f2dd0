"""Copies an enum that cannot be imported, member for member.

cloudpickle makes each member anew from its value. That drops aliases and named combinations of
flags, and fails where the value is not what the member was made from, as with a mixin.
"""

import enum
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any, NamedTuple


class Recipe(NamedTuple):
    """Makes a member without running any code of its class."""

    value: Any
    base: Any
    arguments: tuple[Any, ...]
    slots: dict[str, Any]


def recipe_of(member: enum.Enum) -> Recipe:
    base: Any = next(
        kind
        for kind in type(member).__mro__
        if isinstance(vars(kind).get("__new__"), BuiltinFunctionType)
    )
    if hasattr(base, "__getnewargs__"):
        arguments = base.__getnewargs__(member)
    elif base.__reduce__ is not object.__reduce__:
        arguments = base.__reduce__(member)[1]
    else:
        arguments = () if base is object else (base(member),)
    state = object.__getstate__(member)
    return Recipe(member._value_, base, arguments, state[1] if isinstance(state, tuple) else {})


def member_of(kind: type[enum.Enum], name: str) -> enum.Enum:
    """Stored pickles call this by name. A metaclass may give `kind[name]` another meaning."""
    return kind.__members__[name]


def make_enum(
    make: Callable[..., Any], arguments: tuple[Any, ...], recipes: dict[str, Recipe], meta: type
) -> Any:
    """Run cloudpickle's `make` with members from `recipes`. Stored pickles call this by name."""
    waiting = iter(recipes.values())

    def new(kind: type, *_: Any) -> Any:
        recipe = next(waiting)
        member = recipe.base.__new__(kind, *recipe.arguments)
        if recipe.base.__init__ is not object.__init__:
            recipe.base.__init__(member, *recipe.arguments)
        for name, value in (recipe.slots | {"_value_": recipe.value}).items():
            object.__setattr__(member, name, value)
        return member

    def init(*_: Any) -> None:
        """Stands in for an inherited `__init__`, whose work is copied instead."""

    body: dict[str, Any] = {name: enum.member(recipe.value) for name, recipe in recipes.items()}
    if body:
        body |= {"__new__": new, "__init__": init}
    bases, name, qualified_name, _, *rest = arguments
    kind = make(bases, name, qualified_name, body, *rest)
    if vars(kind).get("__init__") is init:  # Or else cloudpickle knew the class already.
        del kind.__init__, kind.__new_member__
        kind._new_member_ = object.__new__  # `new` could not be pickled.
    kind.__class__ = meta
    return kind
