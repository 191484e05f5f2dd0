"""The benchmark harness notices wrong outputs, and its inputs follow from their seeds."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent.parent))  # The harness is not installed.

from bench.compare import Measurement, Plan, compare
from bench.contenders import splitting
from bench.datasets.text import HUNDRED_LINES
from bench.digests import BenchError, ordered, unordered
from bench.verdicts import judge
from bench.workload import Speedup, Workload, shell
from bench.workloads import discover

INPUTS = {workload.input.name: workload.input for workload in discover().values()}


def against_a_copy(line, digest=ordered):
    peers = (shell("copy", "cp {input} {output}"),)
    ours = shell("ours", line)
    return Workload("test", "", HUNDRED_LINES, ours, Speedup(2), peers, digest=digest)


@pytest.mark.parametrize("digest", [ordered, unordered])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sed 7d {input} > {output}", "OUTPUTS DIFFER"),
        ("sed '7{{p;p}}' {input} > {output}", "OUTPUTS DIFFER"),
        ("sed '7s/./#/' {input} > {output}", "OUTPUTS DIFFER"),
        ("true", "ours wrote no output"),
        ("cp {input} {output}; exit 3", "exit status 3"),
    ],
    ids=["lost", "repeated", "changed", "absent", "failed"],
)
def test_a_wrong_output_fails(tmp_path, line, message, digest):
    with pytest.raises(BenchError, match=message):
        compare(against_a_copy(line, digest), Plan(tmp_path, runs=1))


def test_timed_runs_are_checked_too(tmp_path):
    right_once = (
        "if mkdir {input}.seen; then cp {input} {output}; else sed 7d {input} > {output}; fi"
    )
    with pytest.raises(BenchError, match="OUTPUTS DIFFER"):
        compare(against_a_copy(right_once), Plan(tmp_path, runs=1))


def test_order_counts_only_where_it_is_promised(tmp_path):
    reordered = "sort {input} > {output}"
    results = compare(against_a_copy(reordered, unordered), Plan(tmp_path, runs=2))
    assert [(result.checked, len(result.runs_seconds)) for result in results] == [(True, 2)] * 2
    with pytest.raises(BenchError, match="OUTPUTS DIFFER"):
        compare(against_a_copy(reordered, ordered), Plan(tmp_path, runs=1))
    assert not list(tmp_path.glob("run-*"))


def test_memory_of_child_processes_counts(tmp_path):
    hold = "{python} -c 'import time; held = b\"x\" * (60 << 20); time.sleep(0.5)'"
    workload = against_a_copy(f"{hold} & {hold}; wait; cp {{input}} {{output}}")
    ours, _ = compare(workload, Plan(tmp_path, runs=0))
    assert ours.peak_mib > 120
    assert ours.processes == 3


@pytest.mark.parametrize(
    ("seconds", "peak_mib", "met"), [(1.0, 356, [True, True]), (1.1, 357, [False, False])]
)
def test_verdicts_use_the_median_per_byte_of_the_stated_peer(seconds, peak_mib, met):
    results = [
        Measurement("ours", "ours", 1024, [0.1, seconds, 9], peak_mib, processes=2, checked=True),
        Measurement("copy", "peer", 512, [1.0]),
        Measurement("quick", "extra", 1024, [0.1]),
    ]
    assert [verdict.met for verdict in judge(against_a_copy(""), results)] == met


@pytest.mark.parametrize("name", INPUTS)
def test_inputs_follow_from_the_seed(tmp_path, name):
    def contents(folder, seed):
        return replace(INPUTS[name], seed=seed).make(tmp_path / folder, scale=1e-4).read_bytes()

    first = contents("first", seed=1)
    assert first == contents("second", seed=1)
    assert (first == contents("first", seed=2)) == (name == "all_equal.txt")


@pytest.mark.parametrize("block_bytes", [1, 2, 3, 5, 100])
def test_the_pool_peer_reads_each_line_once(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(splitting, "BLOCK_BYTES", block_bytes)
    lines = ["a", "", "bb", "a long line", "ccc", "dddd", "unended"]
    path = tmp_path / "lines"
    path.write_text("\n".join(lines))
    blocks = [block for share in range(splitting.CORES) for block in splitting.blocks(path, share)]
    assert sorted(line for block in blocks for line in block.splitlines()) == sorted(lines)
