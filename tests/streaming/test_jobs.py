"""What commands are given, and what becomes of what they print."""

import gzip
import os
import random
import shutil
import sys
import zlib
from collections import Counter

import pytest

from fastshuffle.text.streaming.request import split_command

WORDS = """awk '{for (i = 1; i <= NF; i++) print $i "\\t1"}'"""
# It prints its keys in the order of a hash table.
SUMS = """awk -F\\t '{n[$1] += $2} END {for (k in n) print k "\\t" n[k]}'"""
RUNS = (
    """awk '$1 != k {if (NR > 1) print k "\\t" n; k = $1; n = 0} {n += $2} END {print k "\\t" n}'"""
)
COMPARATOR = (
    "-Dmapreduce.job.output.key.comparator.class="
    "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator"
)


def counters_of(stream, monkeypatch, *arguments):
    seen = []
    monkeypatch.setattr(
        "fastshuffle.cli.stream.account_for", lambda result, _: seen.append(result.counters)
    )
    return stream(*arguments), seen[0]


@pytest.mark.parametrize("sort_buffer", ["20KB", "8MB"])
@pytest.mark.parametrize(
    "arguments",
    [
        ("-mapper", WORDS, "-reducer", RUNS),
        ("-mapper", WORDS, "-combiner", SUMS, "-reducer", RUNS),
        ("-mapper", WORDS.replace("print ", 'print "LongValueSum:" '), "-reducer", "aggregate"),
    ],
    ids=["plain", "combiner", "aggregate"],
)
def test_word_count(stream, monkeypatch, arguments, sort_buffer):
    rng = random.Random(1)
    lines = [[f"w{int(rng.paretovariate(0.4)) % 999}" for _ in range(9)] for _ in range(4000)]
    text = "".join(" ".join(line) + "\n" for line in lines).encode()
    settings = "-Dmapred.map.tasks=2", "-numReduceTasks", 3, "--set", f"sort_buffer={sort_buffer}"
    parts, counters = counters_of(stream, monkeypatch, text, *arguments, *settings)

    expected = Counter(text.split())
    assert sorted(b"".join(parts).splitlines()) == sorted(b"%s\t%d" % n for n in expected.items())
    assert all(part.splitlines() == sorted(part.splitlines()) for part in parts)
    assert counters["MAP_INPUT_RECORDS"] == 4000
    assert counters["MAP_OUTPUT_RECORDS"] == 36000
    assert counters["REDUCE_INPUT_GROUPS"] == counters["REDUCE_OUTPUT_RECORDS"] == len(expected)
    combines = "aggregate" in arguments or "-combiner" in arguments
    assert (counters["COMBINE_INPUT_RECORDS"] >= 36000) == combines
    assert (counters["REDUCE_INPUT_RECORDS"] <= 2 * len(expected)) == combines


@pytest.mark.parametrize("transport", ["auto", "http"])
def test_values_keep_their_order_through_full_pipes_and_long_lines(stream, transport):
    rng = random.Random(2)
    lines = [
        b"%d\t%s\n" % (rng.randrange(50), rng.randbytes(40).hex().encode()) for _ in range(50000)
    ]
    lines.insert(777, b"7\t" + b"x" * 3_000_000 + b"\n")
    arguments = "-mapper", "cat", "-reducer", "cat", "--memory", "2MB"
    parts = stream(b"".join(lines), *arguments, "--set", f"transport={transport}")
    assert parts == [b"".join(sorted(lines, key=lambda line: line.partition(b"\t")[0]))]


@pytest.mark.parametrize("split_bytes", [1, 2, 3, 4, 100])
def test_every_kind_of_line_end_wherever_splits_fall(stream, split_bytes):
    text = b"\xef\xbb\xbfa\r\n\r\nb\r\rc\n\r\nd"
    arguments = "-reducer", "NONE", "--set", f"split_size={split_bytes}"
    assert (
        b"".join(stream(text, "-mapper", "cat", *arguments)) == b"a\t\n\t\nb\t\n\t\nc\t\n\t\nd\t\n"
    )


def test_a_crlf_that_two_reads_of_a_command_divide_is_one_line_end(stream):
    script = "import sys; sys.stdout.write('x' * (2**18 - 1) + '\\r\\ny\\rz')"
    parts = stream(b"", "-mapper", f'{sys.executable} -S -c "{script}"')
    assert parts == [b"x" * (2**18 - 1) + b"\t\ny\t\nz\t\n"]


def test_each_separator_applies_at_its_own_step(stream):
    separators = {
        "mapreduce.input.keyvaluelinerecordreader.key.value.separator": "=",
        "stream.map.input.field.separator": "..",
        "stream.map.output.field.separator": "..",
        "stream.num.map.output.key.fields": 2,
        "stream.reduce.input.field.separator": "+",
        "stream.reduce.output.field.separator": ";",
        "mapreduce.output.textoutputformat.separator": " -> ",
    }
    arguments = [f"-D{name}={value}" for name, value in separators.items()]
    arguments += ["-inputformat", "org.apache.hadoop.mapred.KeyValueTextInputFormat"]
    parts = stream(b"b=1..2;3\na\n", *arguments, "-mapper", "cat", "-reducer", "cat")
    assert parts == [b"a..+ -> \nb..1+2 -> 3\n"]


def test_each_line_can_have_a_map_of_its_own(stream):
    arguments = "-inputformat", "NLineInputFormat", "-mapper", "cat", "-reducer", "NONE"
    assert stream(b"\na\r\nb", *arguments) == [b"0\t\n", b"1\ta\n", b"4\tb\n"]


def test_a_mapper_is_told_where_its_split_lies(stream):
    mapper = "sh -c 'echo $map_input_start $map_input_length $(cat)'"
    parts = stream(b"a\nb\nc\nd\n", "-Dmapred.map.tasks=2", "-mapper", mapper, "-reducer", "NONE")
    assert parts == [b"0 4 a b c\t\n", b"4 4 d\t\n"]


def test_a_mapper_can_ask_for_offsets(stream):
    parts = stream(b"ab\ncd\n", "-Dstream.map.input.ignoreKey=false", "-mapper", "cat")
    assert parts == [b"0\tab\n3\tcd\n"]


@pytest.mark.parametrize(
    ("options", "ordered"),
    [
        ("-n", "-10 -2.5 -.5 -0 0 0.0 abd abc .05 1e3 1 1.50 1.5 2 007 7 10"),
        ("-k2,2", "c b a a\t\t. b\ta a\tb"),
        ("-k2,2r", "a\tb b\ta a\t\t. c b a"),
    ],
)
def test_ties_and_missing_fields_keep_input_order(stream, options, ordered):
    keys = ordered.split(" ")
    text = "".join(f"{key}|\n" for key in keys[-1:] * (options == "-n") + keys).encode()
    properties = f"-Dmapred.text.key.comparator.options={options}", COMPARATOR
    separators = "-Dstream.map.output.field.separator=|", "-Dmapred.textoutputformat.separator="
    (part,) = stream(text, *properties, *separators, "-mapper", "cat")
    assert part.decode().split("\n")[: len(keys)] == keys


def test_aggregate_counts_many_distinct_values_in_little_memory(stream):
    lines = [
        f"UniqValueCount:u\t{n % 20000}\nValueHistogram:h\t{n}\t{n % 999}\n" for n in range(29970)
    ]
    arguments = "-mapper", "cat", "-reducer", "aggregate", "--set", "sort_buffer=100KB"
    unique, histogram = stream("".join(lines).encode(), *arguments)[0].splitlines()
    assert unique == b"u\t20000"
    assert histogram.startswith(b"h\t29970\t0\t499\t998\t499.0\t288.386")


def test_map_only_jobs_have_a_part_for_each_file(stream, monkeypatch):
    stream.input.mkdir()
    for name, data in {
        "a": b"2\n1\n",
        "b.gz": gzip.compress(b"4\n") + gzip.compress(b"3\n"),
        "c": b"",
        "d.deflate": zlib.compress(b"5\n"),
        "_hidden": b"no\n",
    }.items():
        (stream.input / name).write_bytes(data)
    parts, counters = counters_of(stream, monkeypatch, None, "-mapper", "cat", "-reducer", "NONE")
    assert parts == [b"2\t\n1\t\n", b"4\t\n3\t\n", b"", b"5\t\n"]
    assert +counters == {"MAP_INPUT_RECORDS": 5, "MAP_OUTPUT_RECORDS": 5, "MAP_TASKS": 4}
    stream(None, "-mapper", "cat", "-numReduceTasks", 0, "-lazyOutput")
    assert list(stream.files()) == ["_SUCCESS", "part-00000", "part-00001", "part-00003"]


def test_inputs_take_commas_globs_and_braces(stream, tmp_path):
    for name in "a1", "a2", "b", "c", "d", "_a3":
        (tmp_path / name).write_text(name)
    parts = stream(b"", "-input", "*a?,{b,c,none}", "-mapper", "cat")
    assert parts == [b"a1\t\na2\t\nb\t\nc\t\n"]


def test_an_empty_partition_gets_an_empty_file(stream):
    parts = stream(b"a\n", "-mapper", "cat", "-reducer", "wc -l", "-numReduceTasks", 7)
    assert parts == [b"", b"", b"1\t\n", b"", b"", b"", b""]


def test_the_environment_describes_the_task(stream, tmp_path):
    (tmp_path / "job.xml").write_text(
        "<configuration><property><name>my.size</name><value>3</value></property></configuration>"
    )
    arguments = "-cmdenv", "GREETING=a b", "-conf", "job.xml", "-Dmapred.child.env=X=1,Y=2"
    reducer = "sh -c 'cat; echo reducer=$mapreduce_task_partition,$mapred_task_is_map'"
    (part,) = stream(b"a\n", *arguments, "-mapper", "env", "-reducer", reducer)
    seen = dict(line.rstrip("\t").partition("=")[::2] for line in part.decode().splitlines())
    assert seen["mapreduce_map_input_file"] == seen["map_input_file"] == f"file:{stream.input}"
    assert seen["mapreduce_task_attempt_id"].endswith("_m_000000_0")
    assert seen["TMPDIR"].startswith(str(stream.scratch))
    names = "GREETING", "my_size", "Y", "mapreduce_task_ismap", "mapred_reduce_tasks", "reducer"
    assert [seen[name] for name in names] == ["a b", "3", "2", "true", "1", "0,false"]


def test_reports_are_counted_and_the_rest_of_stderr_is_passed_on(stream, tmp_path, capfd):
    (tmp_path / "map.sh").write_text(
        "while read line; do echo reporter:counter:Lines,seen,2; done >&2\n"
        "printf 'reporter:status:fine\\nreporter:counter:broken\\nplain' >&2"
    )
    stream(b"x\n" * 5000, "-mapper", "sh map.sh")
    broken, plain, counter = capfd.readouterr().err.splitlines()
    assert broken.endswith("counter:broken")
    assert (plain, counter) == ("plain", "counter Lines,seen=10000")


def ship(folder):
    """Return arguments for a job that works only if all its files were shipped."""
    (folder / "far/tree").mkdir(parents=True)
    (folder / "far/map.sh").write_text("cat - names packed/inner; echo litter > litter")
    (folder / "far/list.txt").write_text("listed\n")
    (folder / "far/tree/inner").write_text("unpacked\n")
    archive = shutil.make_archive(folder / "far/all", "gztar", folder / "far/tree")
    files = f"{folder}/far/map.sh,{folder}/far/list.txt#names"
    return "-files", files, "-archives", f"{archive}#packed", "-mapper", "map.sh"


def test_shipped_files_are_in_the_tasks_own_folder(stream, tmp_path):
    assert stream(b"a\n", *ship(tmp_path)) == [b"a\t\nlisted\t\nunpacked\t\n"]
    assert not (tmp_path / "litter").exists()
    assert not os.access(tmp_path / "far/map.sh", os.X_OK)


def test_a_cluster_gives_the_same_parts(stream, tmp_path):
    import distributed

    text = b"".join(b"%d\t%d\n" % (n % 97, n) for n in range(5000))
    shipping = *ship(tmp_path), "-Dmapreduce.job.maps=4"
    jobs = [
        (*shipping, "-combiner", SUMS, "-reducer", RUNS, "-numReduceTasks", 5),
        (*shipping, "-reducer", "NONE"),
        ("-mapper", "sed s/^/UniqValueCount:/", "-reducer", "aggregate", "-Dmapred.map.tasks=3"),
    ]
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        remote = "--scheduler", cluster.scheduler_address
        for job in jobs:
            assert stream(text, *job, *remote) == stream(text, *job)
        shutil.rmtree(stream.output)
        assert "exit status 1" in stream.failure(text, "-mapper", "false", *remote)


def test_snappy_map_output_is_no_obstacle(stream):
    codec = "-Dmapreduce.map.output.compress.codec=org.apache.hadoop.io.compress.SnappyCodec"
    arguments = "-Dmapreduce.map.output.compress=true", codec, "-mapper", "cat"
    assert stream(b"b\na\n", *arguments) == [b"a\t\nb\t\n"]


@pytest.mark.parametrize("reducer", ["NONE", "cat", "aggregate"])
def test_every_kind_of_job_has_a_report(stream, tmp_path, capfd, reducer):
    arguments = "-mapper", "cat", "-reducer", reducer, "--stats", "--report", "job.html"
    stream(b"LongValueSum:a\t1\nLongValueSum:b\t1\n", *arguments)
    assert "Input    2 records" in capfd.readouterr().err
    assert ("LongValueSum:a" in (tmp_path / "job.html").read_text()) == (reducer != "NONE")


def test_commands_split_as_under_hadoop():
    assert split_command("""a  'b "c' d"e f"g '' \\n $x|y""") == (
        ("a", 'b "c', "d", "e f", "g", "", "\\n", "$x|y")
    )
