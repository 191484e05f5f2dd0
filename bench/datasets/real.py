"""Text that people wrote: Debian's dict-gcide and Python's library. Sizes are in bytes."""

import gzip
import io
import json
import sysconfig
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bench.datasets.text import MB
from bench.inputs import Input

GCIDE = Path("/usr/share/dictd/gcide.dict.dz")


@cache
def paragraphs() -> list[str]:
    return gzip.decompress(GCIDE.read_bytes()).decode("latin-1").split("\n\n")


def _fill(file: BinaryIO, size: int, texts: Iterable[str]) -> None:
    for text in texts:
        size -= file.write(f"{text}\n".encode())
        if size <= 0:
            return


def write_dictionary(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
    """Start anywhere and go round: the whole has 40 MB."""
    start = rng.integers(len(paragraphs()))
    _fill(file, size, cycle(paragraphs()[start:] + paragraphs()[:start]))


def write_source(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
    library = Path(sysconfig.get_path("stdlib"))
    paths = sorted(path for path in library.rglob("*.py") if "site-packages" not in path.parts)
    rng.shuffle(paths)
    _fill(file, size, cycle(path.read_text("utf-8", "replace") for path in paths))


def write_documents(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
    """Write nested JSON objects, of which about a third repeat another's text."""

    def document(number: int) -> str:
        start = int(rng.integers(len(paragraphs())))
        text = "\n\n".join(paragraphs()[start : start + 3])
        source = {"offset": start, "score": rng.random(), "tags": text.split()[:3]}
        return json.dumps({"id": number, "text": text, "source": source})

    _fill(file, size, map(document, range(size)))


def compressed(plain: Input, suffix: str) -> Input:
    def write(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
        from fastshuffle.io.compression import compressing

        plain.write(text := io.BytesIO(), size, rng)
        with compressing(file, suffix) as member:
            member.write(text.getbuffer())

    return replace(plain, name=f"{plain.name}.{suffix}", write=write)


DICTIONARY = Input("dictionary.txt", write_dictionary, 40 * MB, needs=GCIDE)
SMALL_FILES = replace(DICTIONARY, name="dictionary_files", size=20 * MB, file_bytes=4000)
SOURCE = Input("source.txt", write_source, 30 * MB)
DOCUMENTS = Input("documents.jsonl", write_documents, 120 * MB, needs=GCIDE)
