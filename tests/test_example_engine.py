"""The engine that docs/engines.md is written around."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def books(tmp_path):
    paths = [tmp_path / f"book-{number}" for number in range(3)]
    for number, path in enumerate(paths, 2):
        path.write_text(" ".join(f"w{n * n % (97 * number)}" for n in range(2000)))
    return paths


def counts_of(books):
    return Counter(word for path in books for word in path.read_text().split())


def test_it_counts_words(books):
    printed = subprocess.check_output([sys.executable, EXAMPLES / "engine.py", *books], text=True)
    assert sorted(printed.splitlines()) == sorted(f"{w}\t{n}" for w, n in counts_of(books).items())


@pytest.mark.parametrize(
    "harm", [os.remove, lambda path: os.truncate(path, 40)], ids=["gone", "cut"]
)
def test_it_makes_a_lost_output_again(books, tmp_path, monkeypatch, harm):
    monkeypatch.syspath_prepend(EXAMPLES)
    import engine

    class Pool(engine.ProcessPoolExecutor):
        def submit(self, task, *arguments):
            if task is engine.reduce_task and arguments[2] == 0 and not harmed:
                harmed.append(harm(folder / "map-1-1"))
            return super().submit(task, *arguments)

    harmed, folder = [], tmp_path / "outputs"
    folder.mkdir()
    monkeypatch.setattr(engine, "ProcessPoolExecutor", Pool)
    found = sorted(engine.run(books, engine.words, engine.count, folder))
    assert found == sorted(counts_of(books).items())
    assert [path.name for path in folder.glob("map-*-[23]")] == ["map-1-2"]
