"""The report as HTML. It has no script and loads nothing."""

import html
import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import fields
from heapq import nlargest
from itertools import islice

from fastshuffle.errors import OutputError
from fastshuffle.job.report import charts
from fastshuffle.job.report.advice import advise
from fastshuffle.job.report.facts import Facts, seconds_of
from fastshuffle.job.report.summary import summary_rows
from fastshuffle.job.report.wording import duration, escaped, size
from fastshuffle.job.result import History
from fastshuffle.shuffle.tally import COUNTERS

_MAX_ROWS = 10
_MAX_OWN_COUNTERS = 200
_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>fastshuffle report</title><style>
:root { color-scheme: light dark; --page: #fff; --ink: #1d2530; --soft: #5d6877; --line: #e6e9ee }
@media (prefers-color-scheme: dark) {
  :root { --page: #15181d; --ink: #e4e7eb; --soft: #9aa4b1; --line: #2c323b }
}
body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 930px; margin: 24px auto; padding: 0 16px }
h1 { font-size: 22px; margin: 0 }
h2 { font-size: 15px; margin: 20px 0 6px }
main { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(400px, 100%), 1fr));
  column-gap: 36px }
.wide { grid-column: 1 / -1 }
table { border-collapse: collapse; width: 100% }
td, th { padding: 2px 0; border-bottom: 1px solid var(--line); text-align: left;
  vertical-align: top; overflow-wrap: anywhere; unicode-bidi: isolate }
td + td, th + th { text-align: right; white-space: nowrap; padding-left: 16px }
th { color: var(--soft); font-weight: 400; white-space: nowrap; padding-right: 12px }
thead th { padding-right: 0 }
ul { margin: 0; padding: 0; list-style: none }
li { border-left: 3px solid #e69f00; padding-left: 10px; margin-bottom: 8px;
  overflow-wrap: anywhere }
code { background: var(--line); padding: 1px 4px; border-radius: 3px; font-size: 13px }
text { font-size: 12px; fill: var(--soft) }
.legend { color: var(--soft); margin: 2px 0 }
.legend span { margin-right: 16px }
i { display: inline-block; width: 10px; height: 10px; margin-right: 5px }
i, path, rect { background: var(--paint); fill: var(--paint) }
.map { --paint: #0072b2 } .fetch { --paint: #cc79a7 } .reduce { --paint: #009e73 }
.sort { --paint: #56b4e9 } .merge { --paint: #d55e00 } .spill { --paint: #f0c530 }
.idle { --paint: var(--line) } .task { --paint: transparent; stroke: var(--page) }
</style></head>"""


def summary_html(history: History, counters: Counter[str], title: str) -> str:
    """A fragment for a notebook. The classes keep MathJax from typesetting a key with a $."""
    facts = Facts(history, counters)
    body = f"<b>{escaped(title)}</b>{_summary(facts)}{_advice(facts)}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def write_report(history: History, counters: Counter[str], path: str | os.PathLike[str]) -> None:
    page = _page(Facts(history, counters))
    try:
        with open(path, "w", encoding="utf-8") as file:
            file.write(page)
    except OSError as error:
        raise OutputError(f"cannot write the report {path}: {error.strerror}") from error


def _page(facts: Facts) -> str:
    keys = [(key.text, f"{key.records:,}", size(key.size_bytes)) for key in facts.heaviest]
    tasks = [
        (task.label, f"{task.records:,}", duration(seconds_of(task)))
        for task in nlargest(_MAX_ROWS, facts.history.outcomes, key=seconds_of)
    ]
    sections = [
        _section("Summary", _summary(facts)),
        _section("Advice", _advice(facts) or "These figures show nothing to tune."),
        _section("Timeline", charts.timeline(facts), wide=True),
        _section("Partitions", charts.partition_sizes(facts), wide=True),
        _section("Heaviest keys", _table(["Key", "Records", "Size"], keys)),
        _section("Longest tasks", _table(["Task", "Records", "Time"], tasks)),
        _section("Counters", _counters(facts)),
        _section("Memory", f"{_memory(facts)}<h2>Settings</h2>{_settings(facts)}"),
    ]
    started = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(facts.history.start))
    return (
        f'{_HEAD}<body><h1>fastshuffle report</h1><p class="legend">Started {escaped(started)}</p>'
        f"<main>{''.join(sections)}</main></body></html>\n"
    )


def _section(title: str, markup: str, wide: bool = False) -> str:
    return f'\n<section class="{"wide" * wide}"><h2>{title}</h2>{markup}</section>'


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join(f"<tr>{''.join(f'<td>{escaped(c)}</td>' for c in row)}</tr>" for row in rows)
    head = "".join(f"<th>{title}</th>" for title in titles)
    return f"<table><thead><tr>{head}</tr></thead>{body}</table>" if body else "None recorded."


def _summary(facts: Facts) -> str:
    left = 'style="text-align: left"'
    rows = (
        f"<tr><th {left}>{n}</th><td {left}>{text}</td></tr>" for n, text in summary_rows(facts)
    )
    return f"<table>{''.join(rows)}</table>"


def _advice(facts: Facts) -> str:
    items = []
    for advice in advise(facts):
        finding, code, remedy = map(html.escape, (advice.finding, advice.code, advice.remedy))
        items.append(f"<li><b>{finding}</b>: {code and f'<code>{code}</code> '}{remedy}</li>")
    return f"<ul>{''.join(items)}</ul>" if items else ""


def _counters(facts: Facts) -> str:
    counters = facts.counters
    own = sorted(counters.keys() - set(COUNTERS))
    names = [name for name in COUNTERS if counters[name]] + own[:_MAX_OWN_COUNTERS]
    rows = [(name, f"{counters[name]:,}") for name in names]
    if len(own) > _MAX_OWN_COUNTERS:
        rows.append((f"and {len(own) - _MAX_OWN_COUNTERS:,} more in Result.counters", ""))
    return _table(["Counter", "Value"], rows)


def _memory(facts: Facts) -> str:
    budget = facts.history.budget
    rows = [
        ("Budget of the job", facts.memory_bytes),
        ("Budget of a task", budget.memory_bytes),
        ("Sort buffer of a task", budget.sort_bytes),
        *(
            (f"Peak of process {name}", peak)
            for name, peak in islice(facts.peaks.items(), _MAX_ROWS)
        ),
    ]
    return _table(["What", "Size"], [(name, size(value)) for name, value in rows])


def _settings(facts: Facts) -> str:
    given = [(each, getattr(facts.config, each.name)) for each in fields(facts.config)]
    changed = [f"{each.name}={value!r}" for each, value in given if value != each.default]
    return " ".join(f"<code>{escaped(text)}</code>" for text in changed) or "All are defaults."
