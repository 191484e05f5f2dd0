"""The summary, the page, and whether following their advice helps."""

import random
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from html.parser import HTMLParser

import pytest

import fastshuffle as fs
from fastshuffle.job.report import summary_text, write_report
from fastshuffle.shuffle.tally import Span, Tally

HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "</title></svg></td><h1>x",
    "&lt;b&gt; <!--",
    "\x1b[2J\u202e\ud800\0",
]


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = Counter(), set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def page_of(result, tmp_path):
    result.report(tmp_path / "report.html")
    return Page((tmp_path / "report.html").read_text())


def words(line):
    return [(word, 1) for word in line.split()]


def count(word, ones):
    yield word, len(ones)


def advised(result):
    """The settings in the summary, read as a user would paste them."""
    return eval(f"dict({', '.join(re.findall('`(.*?)`', result.summary()))})")


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    rng = random.Random(1)
    path = tmp_path_factory.mktemp("report") / "words.txt"
    lines = (" ".join(f"w{rng.randrange(10**6)}" for _ in range(10)) for _ in range(12_000))
    path.write_text("\n".join(lines))
    return fs.read(path)


@pytest.mark.parametrize(
    ("settings", "counter"),
    [
        ({"memory": "1MB"}, "SPILLED_RECORDS"),
        ({"memory": "1MB", "workers": 0}, "SPILLED_RECORDS"),
        ({"memory": "2MB", "workers": 2}, "SPILLED_RECORDS"),
        ({"sort_buffer": "64KB", "merge_factor": 2}, "MERGE_PASSES"),
        ({"memory": "16MB", "record_percent": 0.01}, "SPILLS"),
        ({"memory": "16MB", "spill_percent": 0.02}, "SPILLS"),
        ({"split_size": "8KB", "workers": 0}, "MAP_TASKS"),
        ({"transport": "http", "reduce_buffer_percent": 0}, "MEMORY_TO_DISK_MERGES"),
    ],
    ids=str,
)
def test_following_the_advice_improves_the_counters(text, settings, counter):
    with (
        fs.mapreduce(text, words, count, **settings) as before,
        fs.mapreduce(text, words, count, **settings | advised(before)) as after,
    ):
        assert after.counters[counter] < before.counters[counter]
        assert "records written 1.0 times" in after.summary()
        assert advised(after) == {}
        assert list(after) == list(before)


def test_a_default_job_gets_no_advice(text):
    with fs.mapreduce(text, words, "sum") as result:
        assert "Advice" not in result.summary()
        assert "120,000 records" in result.summary()


def test_a_hot_key_is_named_and_a_named_reducer_cures_it():
    pairs = [("hot" if n % 10 else f"k{n % 70}", 1) for n in range(20_000)]
    with fs.mapreduce(pairs, reducer=count, workers=2, partitions=4) as result:
        assert "The key 'hot' has 90% of the records" in result.summary()
        assert "20,000 records were shuffled for 8 keys" in result.summary()
    with fs.mapreduce(pairs, reducer="sum", workers=2, partitions=4) as result:
        assert "Advice" not in result.summary()


def test_partition_sizes_are_exact_and_a_lopsided_partitioner_is_named(tmp_path):
    pairs = [(n, n) for n in range(20_000)]
    with fs.mapreduce(
        pairs, partitions=5, partitioner=lambda key, _: 3 * (key >= 1000), workers=2
    ) as result:
        shown = page_of(result, tmp_path).text
    sizes = dict(re.findall(r"partition (\d): ([\d,]+) records", shown))
    assert sizes == {"0": "1,000", "1": "0", "2": "0", "3": "19,000", "4": "0"}
    assert "Partition 3 took 95% of the records" in shown


def test_keys_files_and_counter_names_stay_text(tmp_path):
    name = "<img src=x onerror=alert(1)>&amp;\udcff.txt"
    (tmp_path / name).write_text("line\n")

    def mapper(_):
        for key in HOSTILE:
            fs.task().count(key)
        return [(key, 1) for key in HOSTILE] + [(HOSTILE[0], 1)] * 20_000

    def reducer(_, values):
        yield len(values)

    source, output = fs.read(tmp_path), tmp_path / "<u>out"
    with fs.mapreduce(source, mapper, reducer, workers=2, output=output) as result:
        page, fragment = page_of(result, tmp_path), Page(result._repr_html_())
        assert all(line.isprintable() for line in result.summary().split("\n"))
    for parsed in page, fragment:
        assert not parsed.tags.keys() & {"script", "img", "u", "link", "a"}
        assert not parsed.attributes & {"onerror", "src", "href"}
        assert HOSTILE[0] in parsed.text
        assert parsed.text.replace("\n", "").isprintable()
    assert page.tags["h1"] == 1
    assert all(key in page.text for key in HOSTILE[:4])
    assert "onerror=alert(1)>&amp;" in page.text
    assert "<u>out" in fragment.text


@pytest.mark.parametrize("pairs", [[], [(1, 2)]], ids=["empty", "one"])
@pytest.mark.parametrize("options", [{}, {"partitions": 1000}, {"sort": True}], ids=str)
def test_the_smallest_jobs_have_a_page(tmp_path, pairs, options):
    with fs.mapreduce(pairs, **options) as result:
        pass
    assert page_of(result, tmp_path).tags["svg"] == 2
    assert f"Shuffle  {len(pairs)} record" in result.summary()


@pytest.mark.parametrize("workers", [1, 16, 2000])
def test_ten_thousand_tasks_make_a_small_page(tmp_path, workers):
    with fs.mapreduce([(n, n) for n in range(1000)], reducer=count, sort=True) as result:
        history = result.history
    rng, outcomes = random.Random(workers), []
    for number in range(10_000):
        start, tally = history.start + rng.random() * 1000, Tally()
        tally.spans = [
            Span(phase, start + at, start + at + 1)
            for at, phase in enumerate(["map", "spill", "sort", "merge", "fetch", "reduce"])
        ]
        model = history.outcomes[-(number % 2)]
        facts = {"worker": f"host/{number % workers}/main", "label": "x" * 5000, "tally": tally}
        outcomes.append(replace(model, number=number, start=start, end=start + 6, **facts))
    history = history._replace(outcomes=outcomes, end=history.start + 1000)
    counters = result.counters + Counter(f"own {n}" for n in range(10_000))
    write_report(history, counters, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 250_000
    assert "5,000 maps and 5,000 reducers" in summary_text(history, counters)


def test_an_unwritable_report_is_named(tmp_path):
    with fs.mapreduce([(1, 2)]) as result, pytest.raises(fs.OutputError, match=r"absent/r\.html"):
        result.report(tmp_path / "absent" / "r.html")


def test_stats_and_report_on_the_command_line(tmp_path):
    (tmp_path / "job.py").write_text("mapper = lambda line: [(line, 1)]\nreducer = 'sum'")
    (tmp_path / "in.txt").write_text("a\nb\na\n")
    files = [tmp_path / "job.py", tmp_path / "in.txt", "--report", tmp_path / "r.html"]
    command = [sys.executable, "-m", "fastshuffle", "run", "--stats", *files]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == "a\t2\nb\t1\n"
    assert "2 records from 2 keys" in done.stderr
    assert "in.txt" in Page((tmp_path / "r.html").read_text()).text
