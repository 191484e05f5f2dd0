"""Replaces functions of an engine, and puts them back."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from functools import wraps
from typing import Any, NamedTuple

from fastshuffle.config import Config, configure


class Hook(NamedTuple):
    """`replacement` takes the installed Config, then the arguments of `owner`'s function `name`.

    That function must have these `parameters`, and its code must mention the private names in
    `uses`, on which the replacement relies too.
    """

    owner: Any
    name: str
    parameters: str
    replacement: Callable[..., Any]
    uses: str = ""

    def fits(self) -> bool:
        function = inspect.unwrap(getattr(self.owner, self.name, None))  # type: ignore[arg-type]
        return (
            inspect.isfunction(function)
            and list(inspect.signature(function).parameters) == self.parameters.split()
            and set(self.uses.split()) <= set(function.__code__.co_names)
        )


class Backend:
    """`find_hooks` may raise ImportError or AttributeError if the engine has changed."""

    def __init__(self, engine: Any, find_hooks: Callable[[], Iterable[Hook]]) -> None:
        self._engine, self._find_hooks = engine, find_hooks
        self._config: Config | None = None
        self._originals: dict[tuple[Any, str], Any] = {}
        self._warned = False

    def install(
        self, config: Config | None = None, **settings: Any
    ) -> AbstractContextManager[object]:
        """Take over the engine's shuffle. In a `with`, its end brings back what held before.

        Calling this again only changes the settings.
        """
        config = configure(config, settings)
        undo = ExitStack()
        undo.callback(self._switch, self._config)
        self._switch(config)
        return undo

    def uninstall(self) -> None:
        """Give the engine its own shuffle back. Collections that are already built keep ours."""
        self._switch(None)

    def _switch(self, config: Config | None) -> None:
        while self._originals:
            (owner, name), original = self._originals.popitem()
            setattr(owner, name, original)
        self._config = config
        if config is not None:
            for owner, name, _, replacement, _ in self._checked_hooks():
                original = self._originals[owner, name] = getattr(owner, name)
                setattr(owner, name, _standing_in(original, replacement, config))

    def _checked_hooks(self) -> list[Hook]:
        try:
            hooks = list(self._find_hooks())
            changed = ", ".join(hook.name for hook in hooks if not hook.fits())
        except (ImportError, AttributeError) as error:
            changed = str(error)
        if not changed:
            return hooks
        if not self._warned:
            self._warned = True
            warnings.warn(
                f"{self._engine.__name__} {self._engine.__version__} keeps its own shuffle, "
                f"because its internals are not as fastshuffle expects: {changed}",
                RuntimeWarning,
                stacklevel=4,
            )
        return []


def _standing_in(original: Any, replacement: Callable[..., Any], config: Config) -> Any:
    @wraps(original)
    def function(*arguments: Any, **keywords: Any) -> Any:
        return replacement(config, *arguments, **keywords)

    return function
