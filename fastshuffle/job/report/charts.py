"""The page's pictures, as inline SVG whose size does not grow with the job."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest

from fastshuffle.job.report.facts import Facts, Share, seconds_of
from fastshuffle.job.report.wording import counted, duration, escaped
from fastshuffle.job.shares import MAX_SHARES
from fastshuffle.job.tasks import Outcome

# In painting order: a later phase may happen during an earlier one.
PHASES = "map", "reduce", "fetch", "sort", "merge", "spill"

_LEFT, _WIDTH = 90, 840
_COLUMN_WIDTH = 2
_COLUMNS = _WIDTH // _COLUMN_WIDTH
_LANE_HEIGHT, _LANE_STEP = 20, 26
_MAX_LANES = 16
_MAX_OUTLINES = 100
_BAR_HEIGHT = 100


def timeline(facts: Facts) -> str:
    """A lane for each worker. Of too many workers, the busiest."""
    lanes: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in facts.history.outcomes:
        lanes[outcome.worker].append(outcome)
    shown = sorted(nlargest(_MAX_LANES, lanes, key=lambda name: sum(map(seconds_of, lanes[name]))))
    marks = []
    for number, name in enumerate(shown):
        top = number * _LANE_STEP
        title = f"<title>{escaped(name)}</title>"
        marks.append(_text(_LEFT - 8, top + 14, f"worker {number + 1}{title}", "end"))
        marks.append(_box("idle", _LEFT, top, _WIDTH, _LANE_HEIGHT))
        marks += _phases(facts, lanes[name], top)
        for task in nlargest(_MAX_OUTLINES // len(shown), lanes[name], key=seconds_of):
            first, end = _columns(facts, task.start, task.end)
            if end - first > 2:
                left, width = _LEFT + first * _COLUMN_WIDTH, (end - first) * _COLUMN_WIDTH
                title = f"{escaped(task.label)}: {duration(seconds_of(task))}"
                marks.append(_box("task", left, top, width, _LANE_HEIGHT, title))
    bottom = len(shown) * _LANE_STEP + 10
    for tick, anchor in enumerate(["start", "middle", "middle", "middle", "end"]):
        label = duration(facts.seconds * tick / 4) if tick else "0"
        marks.append(_text(_LEFT + _WIDTH * tick / 4, bottom, label, anchor))
    legend = "".join(f'<span><i class="{phase}"></i>{phase}</span>' for phase in PHASES)
    if len(lanes) > len(shown):
        legend += f"<span>The {len(shown)} busiest of {len(lanes):,} workers.</span>"
    return f'{_svg("Timeline of tasks", bottom + 6, marks)}<p class="legend">{legend}</p>'


def partition_sizes(facts: Facts) -> str:
    shares = _at_most(MAX_SHARES, facts.shares or [Share(0, 0, 0)])
    largest = max(shares, key=lambda share: share.mean)
    step = min(_WIDTH / len(shares), 105)
    marks = [
        _text(_LEFT - 8, 12, f"{largest.mean:,.0f}", "end"),
        _text(_LEFT - 8, _BAR_HEIGHT, "0", "end"),
        _box("idle", _LEFT, _BAR_HEIGHT, _WIDTH, 1),
    ]
    for number, share in enumerate(shares):
        height = max(_BAR_HEIGHT * share.mean / largest.mean, 1) if share.records else 0
        left, title = _LEFT + number * step, f"{share.name}: {counted(share.records, 'record')}"
        marks.append(_box("map", left, _BAR_HEIGHT - height, step * 0.85, height, title))
        if number % -(-len(shares) // 16) == 0:
            marks.append(_text(left + step * 0.425, _BAR_HEIGHT + 15, str(share.first), "middle"))
    count = shares[-1].last + 1
    note = f"Records in {counted(count, 'partition')}."
    if count > len(shares):
        note += " A bar is the mean of neighbours."
    if count > 1 and facts.shuffled:
        note += f" The tallest is {largest.mean * count / facts.shuffled:.1f} times the mean."
    return f'{_svg("Partition sizes", _BAR_HEIGHT + 20, marks)}<p class="legend">{note}</p>'


def _at_most(count: int, shares: Sequence[Share]) -> list[Share]:
    step = -(-len(shares) // count)
    stretches = (shares[start : start + step] for start in range(0, len(shares), step))
    return [Share(s[0].first, s[-1].last, sum(each.records for each in s)) for s in stretches]


def _phases(facts: Facts, tasks: Sequence[Outcome], top: int) -> Iterator[str]:
    """Paint spans onto columns first, so that ten thousand of them make a few shapes."""
    painted = {phase: bytearray(_COLUMNS) for phase in PHASES}
    for task in tasks:
        for phase, start, finish in [(task.phase, task.start, task.end), *task.tally.spans]:
            first, end = _columns(facts, start, finish)
            painted.get(phase, painted[task.phase])[first:end] = b"x" * (end - first)
    for phase, columns in painted.items():
        # A spill runs beside its mapper, which shows above it.
        height = _LANE_HEIGHT // 2 if phase == "spill" else _LANE_HEIGHT
        path = "".join(
            f"M{_LEFT + run.start() * _COLUMN_WIDTH} {top + _LANE_HEIGHT}"
            f"v-{height}h{len(run[0]) * _COLUMN_WIDTH}v{height}"
            for run in re.finditer(b"x+", columns)
        )
        if path:
            yield f'<path class="{phase}" d="{path}"/>'


def _columns(facts: Facts, start: float, end: float) -> tuple[int, int]:
    """Another machine's clock may put a time outside the job."""
    first, last = (
        round(min(max((time - facts.history.start) / facts.seconds, 0), 1) * _COLUMNS)
        for time in (start, end)
    )
    return first, max(first, last)


def _svg(label: str, height: int, marks: Sequence[str]) -> str:
    view = f"0 0 {_LEFT + _WIDTH} {height}"
    return f'<svg role="img" aria-label="{label}" viewBox="{view}">{"".join(marks)}</svg>'


def _box(kind: str, x: float, y: float, width: float, height: float, title: str = "") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect class="{kind}" {place}>{title and f"<title>{title}</title>"}</rect>'


def _text(x: float, y: float, markup: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{markup}</text>'
