"""Repeated jobs leave no memory, references, threads, descriptors, processes or files behind."""

import json
import platform
from pathlib import Path

import pytest
from programs import run_python

TIMES = {
    "jobs": 8,
    "verbs": 8,
    "columns": 8,
    "failures": 8,
    "engines": 8,
    "workers": 2,
    "commands": 8,
}
# Free lists and the interpreter's caches are still filling.
ALLOWED = {"heap bytes": 4096, "objects": 30}


@pytest.mark.parametrize("name", TIMES)
def test_nothing_grows(tmp_path, require, name):
    require(platform.libc_ver()[0] == "glibc", "glibc, to ask its allocator")
    script = Path(__file__).with_name("repeated.py")
    # A thread's own arena keeps pages that glibc does not count, which would pass for a leak.
    done = run_python(script, name, tmp_path, TIMES[name], env={"MALLOC_ARENA_MAX": "1"})
    growth = json.loads(done.stdout)
    assert not {what: gain for what, gain in growth.items() if gain > ALLOWED.get(what, 0)}
