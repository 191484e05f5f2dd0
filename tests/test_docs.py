"""Runs the Python and shell examples of each page, and follows its links."""

import gzip
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import fastshuffle as fs

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SET_UP = re.compile(r"^(pip|make|python -m bench|\.venv/\S+)(?!\S).*\n", re.MULTILINE)

MRJOB = """\
from mrjob.examples.mr_word_freq_count import MRWordFreqCount

class Job(MRWordFreqCount):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--my-option")

if __name__ == "__main__":
    Job.run()
"""
TEXT = "to be or\nnot to be\n"
# The files that the shell examples name.
FILES = {
    "big.csv": "a,10\nb,9\n",
    "books/play.txt.gz": TEXT,
    "clicks.log": "1\tbob\n2\tann\n3\tbob\n",
    "input.txt": TEXT,
    "job.py": MRJOB,
    "logs/day.gz": TEXT,
    "map.py": "#!/bin/sh\ntr ' ' '\\n'\n",
    "monday.gz": "a\nc\n",
    "reduce.py": "#!/bin/sh\nuniq -c\n",
    "sales.csv.gz": "ann,pen,9\nbob,ink,10\n",
    "tuesday.gz": "b\nd\n",
    "words.txt": TEXT,
}


def blocks(page, language):
    fenced = rf"(?<!<!-- not run -->\n)^```{language}\n(.*?)^```"
    return "".join(re.findall(fenced, page.read_text(), re.MULTILINE | re.DOTALL))


def commands(page):
    return SET_UP.sub("", blocks(page, "sh"))


def name_of(page):
    return page.name


def run(*command):
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.fixture
def folder(tmp_path, tmp_path_factory, monkeypatch):
    """An empty working folder, with the `fastshuffle` command on the path."""
    command = tmp_path_factory.mktemp("bin") / "fastshuffle"
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m fastshuffle "$@"\n')
    command.chmod(0o755)
    monkeypatch.setenv("PATH", str(command.parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def keep_spark_on_loopback(folder, monkeypatch):
    (folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    options = f"-Djdk.net.hosts.file={folder}/hosts -Djava.io.tmpdir={folder}"
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", options)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("PYSPARK_SUBMIT_ARGS", "--conf spark.ui.enabled=false pyspark-shell")


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=name_of)
def test_python_examples_run(page, folder, monkeypatch, require):
    program = blocks(page, "python")
    if "pyspark" in program:
        require(shutil.which("java"), "java")
        keep_spark_on_loopback(folder, monkeypatch)
    (folder / "page.py").write_text(program)
    run(sys.executable, "page.py")


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=name_of)
def test_shell_examples_run(page, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    for name, text in FILES.items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
        path.chmod(0o755)
    run("bash", "-euo", "pipefail", "-c", commands(page))


def test_the_listing_of_inspect_has_the_form_shown(folder):
    with fs.Writer("map-0", partitions=2) as writer:
        writer.extend((number, number) for number in range(100))
    command, shown = blocks(ROOT / "docs/report.md", "console").split("\n", 1)
    printed = run(*command.removeprefix("$ ").split())
    assert re.sub(r"[\d, ]+", " ", printed) == re.sub(r"[\d, ]+", " ", shown)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in fs.__all__ if not re.search(rf"(`|fs\.){name}\b", manual)] == []
