"""Disks that really fill up: a small tmpfs in a mount namespace, or a limit on files' size."""

import shutil
import subprocess
import sys
from textwrap import dedent

import pytest
from programs import run_code

PRELUDE = """
    import glob, os, sys, fastshuffle as fs
    from fastshuffle.cli.main import main
    tmp = sys.argv[1:]
    lines = [f"{n * 7919 % 30_000:05}{'x' * 95}" for n in range(30_000)]
    open("input", "w").write("\\n".join(lines))
"""
# Each sorts 3 MB, in spills of which a 1 MB disk holds one and a part.
SORTS = {
    "job": "got = list(fs.sort(fs.read('input'), workers=2, sort_buffer='1MB', tmp=tmp))",
    "iterable": "got = list(fs.sort(iter(lines), sort_buffer='1MB', tmp=tmp))",
    "writer": """
        with fs.Writer("map", sort_buffer="1MB", tmp=tmp) as writer:
            writer.extend((line, None) for line in lines)
        got = [line for line, _ in fs.Reader(["map"])]
    """,
    "command": """
        os.dup2(os.open("input", os.O_RDONLY), 0)
        sys.stderr = sys.stdout
        status = main(["sort", "-S1M", "-o", "sorted", *(f"-T{each}" for each in tmp)])
        got = status or open("sorted").read().split()
    """,
}


@pytest.fixture
def on_small_disk(tmp_path):
    """Give a function that runs code where the folder `small` has room for 1 MB."""
    (tmp_path / "small").mkdir()

    def run(*command):
        mounted = 'mount -t tmpfs -o size=1m tmpfs small && exec "$@"'
        unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c", mounted, "sh"]
        return subprocess.run([*unshare, *command], cwd=tmp_path, capture_output=True, text=True)

    if not shutil.which("unshare") or run("true").returncode:
        pytest.skip("needs the right to mount a tmpfs")

    def run_code(code, *tmp):
        guarded = f"""
try:
    exec({dedent(code)!r})
    print("right" * (got == sorted(lines)))
except fs.ShuffleError as error:
    print(type(error).__name__, error)
print("left:", os.listdir("small") + glob.glob("large/*"))
"""
        done = run(sys.executable, "-c", dedent(PRELUDE) + guarded, *tmp)
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout.endswith("left: []\n")
        return done.stdout

    return run_code


@pytest.mark.parametrize("way", SORTS)
def test_the_error_names_the_folder_the_bytes_and_the_setting(on_small_disk, way):
    printed = on_small_disk(SORTS[way], "small")
    for part in "/small/", " bytes of a file", "No space left on device", "`tmp`":
        assert part in printed


@pytest.mark.parametrize("way", SORTS)
def test_a_file_moves_to_the_folder_that_has_room(on_small_disk, way):
    # A folder with little room is avoided from the start. This one fills up unannounced.
    blind = "import fastshuffle.shuffle.scratch as scratch; scratch._LOW_SPACE_BYTES = 0\n"
    assert on_small_disk(blind + dedent(SORTS[way]), "small", "large").startswith("right\n")


@pytest.mark.parametrize(
    "code",
    [
        "fs.sort(lines, output='small/out.txt')",
        "fs.mapreduce(enumerate(lines), partitions=4, output='small/out/')",
        "with fs.Writer('small/out') as writer: writer.extend(enumerate(lines))",
    ],
    ids=["file", "folder", "writer"],
)
def test_a_full_output_disk_is_named_and_left_empty(on_small_disk, code):
    printed = on_small_disk(code)
    assert printed.startswith("OutputError cannot write") and "/small/out" in printed


def test_a_limit_on_the_size_of_files(scratch):
    code = """
        import resource, sys, fastshuffle as fs
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        try:
            fs.mapreduce([(n, "x" * 1000) for n in range(2000)], tmp=sys.argv[1], workers=0)
        except fs.ScratchError as error:
            print(error)
    """
    printed = run_code(code, scratch)
    assert f"{scratch}/" in printed and "1048576 bytes" in printed and "`tmp`" in printed
