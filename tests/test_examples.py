"""Runs each program in examples/ as a user would."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(tmp_path):
    def run(name, *arguments):
        command = [sys.executable, EXAMPLES / name, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout

    return run


def save(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))


def load(path):
    with (gzip.open if path.suffix == ".gz" else open)(path) as file:
        return list(map(json.loads, file))


def test_inverted_index(run, tmp_path):
    a, b = tmp_path / "a.txt", tmp_path / "b.txt"
    a.write_text("To be\nor not to be\n")
    b.write_text("not now")
    run("inverted_index.py", "*.txt", "index.jsonl")
    index = [(word, list(map(Path, files))) for word, files in load(tmp_path / "index.jsonl")]
    assert index == [("be", [a]), ("not", [a, b]), ("now", [b]), ("or", [a]), ("to", [a])]


def test_sessions(run, tmp_path):
    hits = [("ann", 9000), ("bob", 5), ("ann", 1800), ("ann", 0)]
    save(tmp_path / "hits.jsonl", [{"user": user, "ts": time} for user, time in hits])
    run("sessions.py", "hits.jsonl", "sessions.jsonl")
    assert load(tmp_path / "sessions.jsonl") == [
        {"user": "ann", "start": 0, "end": 1800, "hits": 2},
        {"user": "ann", "start": 9000, "end": 9000, "hits": 1},
        {"user": "bob", "start": 5, "end": 5, "hits": 1},
    ]


def test_join(run, tmp_path):
    (tmp_path / "users.csv").write_text('\ufeffID;Name\r\n1;"Ann; Jr"\r\n2;Bob\r\n')
    save(tmp_path / "orders.jsonl", [{"user_id": 3, "n": 1}, {"user_id": 1, "n": 2}])
    assert run("join.py", "users.csv", "orders.jsonl", "out.jsonl") == "1 orders have no user\n"
    assert load(tmp_path / "out.jsonl") == [
        {"user_id": 1, "n": 2, "name": "Ann; Jr"},
        {"user_id": 3, "n": 1, "name": None},
    ]


def test_dedup(run, tmp_path):
    documents = [{"id": n, "text": f"text {n % 3}"} for n in range(10)]
    save(tmp_path / "all.jsonl", documents)
    assert run("dedup.py", "all.jsonl", "unique.jsonl.gz") == "kept 3 of 10 documents\n"
    assert load(tmp_path / "unique.jsonl.gz") == documents[:3]


def test_pagerank(run, tmp_path):
    links = np.random.default_rng(5).random((12, 12)) < 0.3
    (tmp_path / "links.txt").write_text("".join(f"{a} {b}\n" for a, b in np.argwhere(links)))
    ranks = np.ones(12)
    for _ in range(20):
        ranks = 0.15 + 0.85 * (ranks / np.maximum(links.sum(1), 1)) @ links
    run("pagerank.py", "links.txt", "ranks.txt")
    pages, found = np.loadtxt(tmp_path / "ranks.txt").T
    assert pages.tolist() == np.argsort(-ranks).tolist()
    assert found == pytest.approx(np.sort(ranks)[::-1])


def test_demo(run):
    assert "  self\n" in run("demo.py")
