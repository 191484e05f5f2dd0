"""The benchmark harness notices wrong outputs, and its inputs follow from their seeds."""

import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest

sys.path.append(str(Path(__file__).parent.parent))  # The harness is not installed.

from bench import page, report, standings
from bench.compare import Measurement, Plan, compare
from bench.contenders import splitting
from bench.contenders.driver_alone import gaps
from bench.datasets.text import CLICKS, HUNDRED_LINES
from bench.digests import BenchError, ordered, unordered
from bench.serial import measure, speedup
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
    if missing := INPUTS[name].missing():
        pytest.skip(f"needs {missing[0]}")

    def contents(folder, seed):
        return ordered(replace(INPUTS[name], seed=seed).make(tmp_path / folder, scale=1e-4))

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


def test_the_page_shows_the_newest_result_at_full_scale(tmp_path):
    workloads = discover()

    def save(name, seconds, scale=1):
        results = [
            Measurement("fastshuffle", "ours", 1, [seconds], 100, 1, checked=True),
            Measurement(workloads[name].peers[0].name, "peer", 1, [6.0], 900),
        ]
        outcome = report.Outcome(workloads[name], results, judge(workloads[name], results))
        report.save([outcome], Plan(tmp_path, scale), tmp_path)

    save("rows", 5.0)
    save("rows", 2.0)
    save("rows", 0.1, scale=0.01)
    save("survey-join", 8.0)
    save("growth-sorted", 7.0)
    path = Path(shutil.copy(Path(__file__).parents[1] / "docs" / "benchmarks.md", tmp_path))
    page.redraw(path, standings.newest(tmp_path, workloads))
    text = path.read_text()
    assert "| 2.000 | sorted 6.000 | 3.00x | 2.50x sorted: met | 100 / 900 |" in text
    assert "| 8.000 | dict 6.000 | 0.75x | 1.00x dict: **missed** |" in text
    wins = [line for line in text.splitlines() if line.startswith("- `")]
    assert wins == ["- `survey-join`: dict is 1.33x as fast, in 900 MiB against our 100."]
    assert "3.00x sorted" in ElementTree.parse(path.with_suffix(".svg")).getroot().itertext()
    page.redraw(path, standings.newest(tmp_path, workloads))
    assert path.read_text() == text

    save("survey-join", 12.0, scale=page.LARGE_SCALE)
    newest = partial(standings.newest, tmp_path, workloads)
    page.redraw(path, newest(), newest(page.LARGE_SCALE))
    assert "**missed** | 100 / 900 | 0.50x | 100 / 900 |" in path.read_text()
    assert "- `survey-join` at 10 times: dict is 2.00x as fast" in path.read_text()


def test_serial_time_is_what_no_task_covers():
    assert gaps([(7, 8), (0, 5), (1, 2), (4, 6), (10, 11)]) == 3
    assert (speedup(0, 1), speedup(1, 0)) == (64, 1)


@pytest.mark.parametrize("program", ["folder", "file", "sort"])
def test_the_driver_can_be_timed(tmp_path, program):
    seconds = measure(program, CLICKS.make(tmp_path, scale=1e-4), runs=1)
    assert seconds["tasks"] >= 2
    assert all(seconds[stage] > 0 for stage in ("before", "beside", "after", "in tasks"))
