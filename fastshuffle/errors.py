"""The errors that fastshuffle raises itself."""

from typing import Any


class ShuffleError(Exception):
    """Base of all fastshuffle errors."""


class ConfigError(ShuffleError, ValueError):
    """A setting or argument is misspelt, out of range or at odds with another."""


class InputError(ShuffleError, ValueError):
    """An input file cannot be read as asked."""


class MissingInputError(InputError, FileNotFoundError):
    """An input path or glob names no file."""


class RecordError(ShuffleError, ValueError):
    """A callback gave a record, key or partition that the job cannot take."""


class OutputError(ShuffleError, ValueError):
    """The output cannot be written as asked."""


class OutputExistsError(OutputError, FileExistsError):
    """The output exists and `overwrite` is not set."""


class ScratchError(ShuffleError, OSError):
    """Scratch space is full or cannot be written."""


class ClosedError(ShuffleError, ValueError):
    """An object was used after it was closed."""


class TaskError(ShuffleError):
    """A task could not be completed."""


class LostOutputError(ShuffleError):
    """A map output is missing or damaged; `output` is its handle."""

    def __init__(self, message: str, output: Any = None) -> None:
        super().__init__(message)
        self.output = output
