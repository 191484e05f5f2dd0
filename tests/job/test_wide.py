"""Many maps and partitions, with few open files and little memory."""

import subprocess
import sys

import pytest
from cluster_jobs import write_lines
from dask_cluster import ROOT

SCRIPT = """
import resource, sys
from pathlib import Path
sys.path.append("tests")
from cluster_jobs import grouped, listed, parse
import fastshuffle as fs

resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
path, maps, transport = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
source = fs.read(path)
result = fs.mapreduce(source, parse, listed, partitions=500, split_size=source.size_bytes // maps,
                      memory="32MB", workers=2, transport=transport,
                      codec="zstd" if transport == "http" else None)
assert result.counters["MAP_TASKS"] >= maps
assert result.counters["FAILED_ATTEMPTS"] == result.counters["FAILED_SHUFFLE"] == 0
assert max(each.peak_bytes for each in result.history.outcomes) < (16 + 50) << 20
assert sorted(result) == grouped(path)
"""


@pytest.mark.parametrize("transport", ["auto", "http"])
@pytest.mark.parametrize("maps", [400, pytest.param(2000, marks=pytest.mark.long)])
def test_more_maps_than_open_files(tmp_path, maps, transport):
    lines = write_lines(tmp_path / "lines.txt", 50 * maps)
    # The shell forks, so that the job's peak memory does not start from this process's.
    command = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-c", SCRIPT]
    subprocess.run([*command, lines, str(maps), transport], cwd=ROOT, check=True)
