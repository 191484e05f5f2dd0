"""mrjob's sort of lines, on a Writer and a Reader."""

from collections.abc import Generator, Iterable, Sequence
from copy import copy
from typing import NamedTuple

from fastshuffle import Config, MapOutput, Reader, Scratch, Writer
from fastshuffle._core.mrjob_loops import Joiner, cut_lines

BUFFER_BYTES = 256 << 10


class LineSort(NamedTuple):
    """A stable sort by the bytes before the first tab, or by the `whole` line."""

    config: Config
    scratch: Scratch
    whole: bool
    with_newline: bool  # mrjob's inline runner compares a line's end, and its local one does not.

    def write(self, source: str) -> MapOutput:
        """Sort the lines of the file `source` into a map output."""
        with (
            open(source, "rb", BUFFER_BYTES) as lines,
            # A copy does not start at the same folder in every task.
            Writer(copy(self.scratch), raw=True, config=self.config) as writer,
        ):
            writer.extend(cut_lines(lines, self.whole, self.with_newline))
        return writer.output

    def merge(
        self, outputs: Sequence[MapOutput], paths: Iterable[str], least_bytes: int
    ) -> Generator[str, None, None]:
        """Merge `outputs` into as many of `paths` as it takes.

        Yield each when it is written. It has `least_bytes` and the rest of its last key.
        """
        with Reader(outputs, config=self.config) as reader:
            joiner = Joiner(reader)
            for path in paths:
                with open(path, "wb") as file:
                    more = joiner.copy(file.write, least_bytes)
                yield path
                if not more:
                    break


def line_bytes(outputs: Sequence[MapOutput]) -> int:
    return sum(output.key_bytes + output.value_bytes for output in outputs)
