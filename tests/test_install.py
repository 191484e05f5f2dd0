"""The package installs from a wheel of its sdist and from a git URL, and runs away from here."""

import os
import shutil
import subprocess
import sys

import pytest
from programs import ROOT

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path, require):
    """The last commit, without anything that was built here."""
    require(shutil.which("git") and (ROOT / ".git").exists(), "a git checkout")
    run("git", "clone", "--quiet", ROOT, "clone", cwd=tmp_path)
    return tmp_path / "clone"


def check_install(requirement, clone):
    folder = clone.parent
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    run("venv/bin/pip", "install", requirement, cwd=folder)
    shutil.copy(clone / "examples/wordcount.py", folder)
    shutil.rmtree(clone)

    (folder / "book.txt").write_text("to be or\nnot to be\n")
    for options in ([], ["--workers=2", "--codec=zstd"]):
        printed = run(
            "venv/bin/fastshuffle", "run", "wordcount.py", "book.txt", *options, cwd=folder
        )
        assert printed == "be\t2\nnot\t1\nor\t1\nto\t2\n"
    (package,) = folder.glob("venv/lib/*/site-packages/fastshuffle")
    assert (package / "py.typed").exists()
    assert (package / "_core/keys.pyi").exists()


def test_a_wheel_built_from_the_sdist(clone):
    # Given no options, `build` makes the sdist and then the wheel from that.
    run(sys.executable, "-m", "build", "--outdir", "dist", clone, cwd=clone.parent)
    (wheel,) = clone.parent.glob("dist/*.whl")
    check_install(wheel, clone)


def test_a_git_url(clone):
    check_install(f"git+{clone.as_uri()}", clone)
