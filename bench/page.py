"""Rewrites the marked sections of the benchmark page, and its chart."""

import re
from collections.abc import Iterable
from pathlib import Path

from bench import chart
from bench.digests import BenchError
from bench.report import WORDS
from bench.standings import Standing

HEADLINES = (
    "wordcount",
    "wordcount-batches",
    "sessions",
    "sort-random",
    "sort-prefixes",
    "rows",
    "columns-sort",
    "columns-sum",
    "stream-cat",
    "dask-group",
    "spark-group",
    "mrjob-group",
)
UNMEASURED = "Not measured."
LARGE_SCALE = 10


def redraw(page: Path, standings: list[Standing], larger: Iterable[Standing] = ()) -> None:
    """`larger` are of the same workloads at LARGE_SCALE."""
    if not standings:
        raise BenchError("there are no results at scale 1 to draw")
    named = {each.workload.name: each for each in sorted(standings, key=_place)}
    bars = [
        chart.Bar(name, each.peer.name, each.speed)
        for name in HEADLINES
        if (each := named.get(name)) and each.peer and each.speed
    ]
    large = {each.workload.name: each for each in larger}
    survey = [each for name, each in named.items() if name.startswith("survey-")]
    picture = page.with_suffix(".svg")
    sections = {
        "chart": f"![{chart.TITLE}]({picture.name})" if bars else UNMEASURED,
        "workloads": _table([each for each in named.values() if each not in survey], {}),
        "survey": _table(survey, large),
        "peer wins": _wins(standings, large),
        "setting": _setting(standings),
    }
    text = page.read_text("utf-8")
    for name, content in sections.items():
        start, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
        if not (old := re.search(f"{start}.*?{end}", text, re.DOTALL)):
            raise BenchError(f"{page} lacks the markers {start} and {end}")
        text = text.replace(old[0], f"{start}\n\n{content}\n\n{end}")
    page.write_text(text, "utf-8")
    if bars:
        picture.write_text(chart.draw(bars), "utf-8")


def _place(standing: Standing) -> int:
    """Put each family of workloads where its headline is, and the others last."""
    families = [name.partition("-")[0] for name in (*HEADLINES, standing.workload.name)]
    return families.index(families[-1])


def _table(standings: list[Standing], large: dict[str, Standing]) -> str:
    if not standings:
        return UNMEASURED
    head = ["Workload", "Ours, s", "Fastest peer, s", "Speed", "Target", "Peak MiB, ours / peer"]
    lines = [head, ["---", "--:", "---", "--:", "---", "--:"], *map(_row, standings)]
    if large:
        more = [[f"Speed at {LARGE_SCALE} times the input", "Peak MiB there"], ["--:", "--:"]]
        more += [_speed_and_peaks(large.get(each.workload.name)) for each in standings]
        lines = [line + added for line, added in zip(lines, more, strict=True)]
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |" for row in lines)


def _row(standing: Standing) -> list[str]:
    name = f"`{standing.workload.name}`: {standing.workload.summary}"
    if not (ours := standing.ours):
        return [name, "", "", "", "**FAILED**", ""]
    other = standing.other
    target, *others = standing.verdicts
    notes = [f"{target.target}: {WORDS[target.met]}"]
    notes += [f"{each.target}: {WORDS[each.met]}" for each in others if not each.met]
    speed, peaks = _speed_and_peaks(standing)
    return [
        name,
        f"{ours.seconds:.3f}",
        f"{other.name} {other.seconds:.3f}" if other else "",
        speed,
        "; ".join(notes).replace(WORDS[False], "**missed**"),
        peaks,
    ]


def _speed_and_peaks(standing: Standing | None) -> list[str]:
    if not standing or not standing.ours:
        return ["**FAILED**" if standing else "", ""]
    return [
        f"{standing.speed:.2f}x" if standing.speed else "",
        " / ".join(f"{each.peak_mib:.0f}" for each in (standing.ours, standing.other) if each),
    ]


def _wins(standings: list[Standing], large: dict[str, Standing]) -> str:
    lines = [
        f"- `{each.workload.name}`{size}: {each.peer.name} is {1 / each.speed:.2f}x as fast, "
        f"in {each.peer.peak_mib:.0f} MiB against our {each.ours.peak_mib:.0f}."
        for size, among in [("", standings), (f" at {LARGE_SCALE} times", large.values())]
        for each in sorted((s for s in among if s.beaten), key=lambda each: each.speed)
    ]
    return "\n".join(lines) or "In none of the workloads above."


def _setting(standings: list[Standing]) -> str:
    """Results may come from several runs, so each line gives every value that occurs."""
    runs = [each.run for each in standings]
    machine = "{processor}, {cores} cores, {memory_mib} MiB, {system}".format_map
    versions = (f"{name} {each}" for run in runs for name, each in run["versions"].items() if each)
    facts = {
        "Hardware": (machine(run["hardware"]) for run in runs),
        "Versions": versions,
        "Date": (run["date"][:10] for run in runs),
        "Timed runs of each contender": (str(run["runs"]) for run in runs),
    }
    return "\n".join(f"- {name}: {'; '.join(sorted(set(each)))}" for name, each in facts.items())
