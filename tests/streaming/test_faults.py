"""Jobs that are refused, fail or are stopped say why, and leave nothing behind."""

import signal
import subprocess
import sys
import time

import psutil
import pytest

MANY_LINES = b"key\tvalue\n" * 200_000
# It notes its own process and one that it starts, and then hangs.
HANG = "sh -c 'sleep 300 & echo $$ $! >> pids; wait'"


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def pids(folder):
    return list(map(int, (folder / "pids").read_text().split()))


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start(stream, *arguments):
    paths = "-input", stream.input, "-output", stream.output, "--tmp", stream.scratch
    command = [sys.executable, "-m", "fastshuffle", "stream", *paths, *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def test_a_failing_import_shows_the_command_its_status_and_its_last_words(stream, tmp_path):
    (tmp_path / "mapper.py").write_text("import a_module_that_is_missing\n")
    stream.input.write_bytes(MANY_LINES)
    job = start(stream, "-mapper", f"{sys.executable} mapper.py")
    message = job.communicate()[1].partition("fastshuffle stream: ")[2]
    assert job.returncode == 1
    assert f"the mapper `{sys.executable} mapper.py` ended with exit status 1" in message
    assert str(stream.input) in message
    assert "| ModuleNotFoundError: No module named 'a_module_that_is_missing'" in message
    assert not stream.output.exists()


@pytest.mark.parametrize("role", ["mapper", "combiner", "reducer"])
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sh -c 'cat; echo reporter:status:late >&2; exit 3'", "exit status 3"),
        ("sh -c 'kill -KILL $$'", "was killed by signal 9"),
        ("head -1", "before it had read its input"),
        ("no-such-program", "there is no no-such-program"),
        ("./in", "could not start: Permission denied"),
    ],
)
def test_any_command_can_fail(stream, role, command, message):
    failure = stream.failure(MANY_LINES, "-mapper", "cat", f"-{role}", command)
    assert failure.startswith(f"the {role} `{command}`")
    assert message in failure
    assert ("its last status was: late" in failure) == ("late" in command)


def test_a_little_input_may_stay_unread(stream):
    assert stream(b"a\nb\n", "-mapper", "echo hello") == [b"hello\t\n"]


def test_failures_can_be_allowed(stream):
    arguments = "-Dstream.non.zero.exit.is.failure=false", "-Dmapreduce.job.maps=1"
    assert stream(MANY_LINES, *arguments, "-mapper", "sh -c 'head -1; exit 9'") == [b"key\tvalue\n"]


def test_a_reducer_that_may_stop_early_runs_once_for_each_partition(stream):
    arguments = "-Dstream.non.zero.exit.is.failure=false", "-numReduceTasks", 9, "-lazyOutput"
    text = b"a\n" * 600_000 + b"b\n"
    assert stream(text, *arguments, "-mapper", "cat", "-reducer", "head -1") == [b"a\t\n", b"b\t\n"]


def test_only_the_attempt_that_succeeds_counts(stream, capfd):
    flaky = (
        "sh -c 'cat; echo reporter:counter:a,b,1 >&2; "
        "case $mapreduce_task_attempt_id in *_0) exit 1; esac'"
    )
    attempts = (
        "-Dmapreduce.map.maxattempts=2",
        "-Dmapred.reduce.max.attempts=2",
    )
    assert stream(b"b\na\n", *attempts, "-mapper", flaky, "-reducer", flaky) == [b"a\t\nb\t\n"]
    assert capfd.readouterr().err == "counter a,b=2\n"


def test_a_damaged_input_is_not_taken_for_a_short_one(stream, tmp_path):
    (tmp_path / "bad.gz").write_bytes(b"\x1f\x8b\x08" + bytes(20))
    assert "bad.gz: truncated" in stream.failure(b"a\n", "-input", "bad.gz", "-mapper", "cat")


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (b"word\t1\n", "known type"),
        (b"LongValueSum:a\t1.5\n", "whole number"),
        (b"LongValueMax:a\t9223372036854775808\n", "whole number"),
        (b"LongValueSum:a\t9223372036854775807\n" * 2, "does not fit"),
        (b"DoubleValueSum:a\tmuch\n", "needs a number"),
        (b"ValueHistogram:a\tb\tc\n", "whole number"),
    ],
)
def test_aggregate_names_the_pair_that_it_cannot_take(stream, text, why):
    failure = stream.failure(text, "-mapper", "cat", "-reducer", "aggregate")
    assert why in failure
    assert text.partition(b"\t")[0].decode() in failure


@pytest.mark.parametrize("text", [b"a\n", MANY_LINES], ids=["fed", "blocked"])
def test_a_silent_command_times_out(stream, tmp_path, text):
    failure = stream.failure(text, "-Dmapred.task.timeout=700", "-mapper", HANG)
    assert "stopped after 0.7 s" in failure
    eventually(lambda: all(map(is_gone, pids(tmp_path))))


def test_reports_and_reads_put_off_the_timeout(stream):
    reading = "while read line; do sleep 0.2; done"
    reporting = "for n in $(seq 12); do sleep 0.2; echo reporter:status:busy >&2; done"
    arguments = ("-Dmapreduce.task.timeout=2000",)
    mapper = f"sh -c '{reading}; {reporting}; echo done'"
    assert stream(b"x\n" * 12, *arguments, "-mapper", mapper) == [b"done\t\n"]


@pytest.mark.parametrize("status", [0, 1])
def test_what_a_command_leaves_running_ends_with_it(stream, tmp_path, status):
    redirection = "" if status else "> /dev/null"
    mapper = f"sh -c 'sleep 300 {redirection} & echo $! >> pids; exit {status}'"
    (stream.failure if status else stream)(b"a\n", "-mapper", mapper)
    eventually(lambda: all(map(is_gone, pids(tmp_path))))


@pytest.mark.parametrize(
    ("number", "workers"),
    [(signal.SIGINT, "2"), (signal.SIGINT, "0"), (signal.SIGTERM, "2"), (signal.SIGKILL, "2")],
)
def test_a_signal_ends_every_command(stream, tmp_path, number, workers):
    stream.input.write_bytes(MANY_LINES)
    (tmp_path / "pids").touch()
    job = start(stream, "-mapper", HANG, "--workers", workers)
    try:
        eventually(lambda: len(pids(tmp_path)) == 2 * max(int(workers), 1))
    finally:
        job.send_signal(number)
    assert job.communicate()[1] == ""
    assert job.returncode == -number
    eventually(lambda: all(map(is_gone, pids(tmp_path))))
    assert not stream.output.exists()
    if number == signal.SIGKILL:
        stream(b"", "-mapper", "cat")  # It sweeps the scratch folder.


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        ("-files absent.py", 2, "absent.py"),
        ("-partitioner com.example.Mine", 3, "com.example.Mine"),
        ("-reducer org.apache.hadoop.mapred.lib.LongSumReducer", 3, "LongSumReducer"),
        ("-inputformat SequenceFileInputFormat", 3, "SequenceFileInputFormat"),
        ("-outputformat SequenceFileOutputFormat", 3, "SequenceFileOutputFormat"),
        ("-io typedbytes", 3, "typedbytes"),
        ("-D stream.map.output=rawbytes", 3, "rawbytes"),
        ("-D mapreduce.job.output.group.comparator.class=X", 3, "group.comparator"),
        ("-D textinputformat.record.delimiter=;", 3, "delimiter"),
        (
            "-D mapred.output.compress=true -D mapred.output.compression.codec=SnappyCodec",
            3,
            "Snappy",
        ),
        ("-D stream.num.map.output.key.fields=0", 3, "key.fields"),
        ("-D stream.map.output.field.separator=", 3, "separator"),
        (
            "-partitioner KeyFieldBasedPartitioner -D mapred.text.key.partitioner.options=-k0",
            3,
            "-k0",
        ),
        ("-numReduceTasks many", 3, "many"),
        ("-numReduceTasks 99999999", 3, "99999999"),
        ("-cmdenv NAME", 3, "NAME"),
        ("-conf in", 3, "properties in in"),
        ("-output scratch", 4, "--overwrite"),
        ("-input absent", 5, "absent"),
    ],
)
def test_refusals_have_hadoops_statuses(stream, capfd, arguments, status, named):
    assert stream.status(b"a\n", "-mapper", "cat", *arguments.split()) == status
    assert named in capfd.readouterr().err
    assert not stream.output.exists()


def test_what_concerns_only_a_cluster_gets_one_line(stream, capfd):
    names = "mapreduce.job.queuename", "mapred.child.java.opts"
    others = "-Dmapreduce.job.name=x", "-Dmine=1", "-Dio.sort.mb=1", "-jobconf", "io.sort.factor=5"
    stream(b"a\n", *(f"-D{name}=-Xmx1g -v" for name in names), *others, "-mapper", "cat")
    assert capfd.readouterr().err == f"fastshuffle stream: no effect here: {', '.join(names)}\n"
