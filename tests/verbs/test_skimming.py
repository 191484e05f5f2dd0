"""The verbs on lines and by fields of CSV and JSON Lines, against the same calls on whole rows."""

import gzip
import json
import random
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastshuffle as fs
from fastshuffle._core.interrupts import Stopped, stop_when
from fastshuffle._core.lines import is_utf8
from fastshuffle._core.skimming import JsonPicker, Skimmer
from fastshuffle.io import skimming, text
from fastshuffle.verbs import text_job

OPS = ["count", "sum", "mean", "min", "max", "first", "last", "group"]
CELLS = ["a", "b", "", " a", "é", "a" * 40, 'a"b', '""', '"a"', '"a,""b"""', '"a\nb"', '"\r\n;\r"']
ODD_ROWS = ["", " ", ",,", "a", "a,b,c,,", "a,b,c,d", '"a"b,c,d', 'a,b,"c', "a,b,\udcff"]
NUMBERS = """0 -0 7 -12 1.5 -0.0 0.1 1e2 1E-2 2.5e+300 1e-400 123456789012345.6 0.30000000000000004
    9007199254740993.0 9223372036854775807 true false""".split()  # noqa: SIM905
STRINGS = ['"a"', '""', '"é"', r'"\u00e9"', r'"\ud83d\ude00"', r'"\"\\\/\b\f\n\r\t\u0000"', "null"]
NESTED = ["[]", "{}", '[1, {"k": [null, "]"]}]', '{"k": {"v": 1}}']
ODD_VALUES = r"""NaN -Infinity 1e999 -9223372036854775808 18446744073709551616 "\ud800" "\udc00a"
    01 1. .5 - +1 1e tru nul "\x" "\u12" "a [1,] {"a"} {1:2} [1}""".split()  # noqa: SIM905
ODD_LINES = ["", "\r", " \t", "\xa0", "[1, 2]", "{}", '{"k": 1}', '{"k": "\t", "v": 1}', "\udcff"]


def outcome(files, op, key, value, **options):
    try:
        if op == "group":
            result = fs.group(files, key, value, workers=0, **options)
        else:
            result = fs.reduce(files, op, key, value, workers=0, **options)
        with result:
            return repr(list(result)), result.counters["MAP_INPUT_RECORDS"]
    except Exception as error:
        return type(error), str(error), getattr(error, "__notes__", None)


def assert_same_as_objects(rng, files, key, value):
    op = rng.choice(OPS)
    value = None if op == "count" and rng.random() < 0.7 else value
    size = rng.choice([None, None, max(files.size_bytes // 4, 1)])
    with pytest.MonkeyPatch.context() as patch:
        # Both then meet a line at a time, and so the same one of several faults first.
        patch.setattr(text, "BATCH_BYTES", 1)
        patch.setattr(skimming, "_DETOUR_BYTES", 0)
        patch.setattr(skimming, "_SKIM_BYTES", rng.choice([1, 50, 5000]))
        patch.setattr("fastshuffle.io.delimited.SAMPLE_CHARS", 0)
        found = outcome(files, op, key, value, split_size=size)
        patch.setattr(text_job, "for_text", lambda *_: None)
        assert found == outcome(files, op, key, value, split_size=size)


def saved(rng, path, lines, newlines):
    content = rng.choice(["", "\ufeff"]) + rng.choice(newlines).join(lines) + rng.choice(["", "\n"])
    data = content.encode(errors="surrogateescape")
    if rng.random() < 0.1:
        path, data = path.with_name(f"{path.name}.gz"), gzip.compress(data)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("seed", range(8))
def test_csv_agrees_with_objects(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(40):
        delimiter, header = rng.choice(",,\t§"), rng.random() < 0.7
        rows = [",".join(rng.choices(CELLS, k=3)) for _ in range(rng.choice([0, 3, 30, 300]))]
        if rng.random() < 0.6:
            rows.insert(rng.randint(0, len(rows)), rng.choice(ODD_ROWS))
        lines = [row.replace(",", delimiter) for row in ["K, v,w", *rows]]
        path = saved(rng, tmp_path / "a.csv", lines, ["\n", "\r\n", "\r", "\r\r\n"])
        errors = "surrogateescape" if len(rows) > 1 else "strict"
        files = fs.read(path, header=header, delimiter=delimiter, errors=errors)
        fields = ["K", "k", "v", "w", ("w", "k"), ("v", "v")] if header else [0, 1, -1, (2, 0)]
        fields = fields * 8 + ["absent", 3]
        assert_same_as_objects(rng, files, rng.choice(fields), rng.choice(fields))


@pytest.mark.parametrize("seed", range(8))
def test_json_agrees_with_objects(tmp_path, seed):
    rng = random.Random(seed)

    def line(key, value, other):
        members = [(rng.choice(['"k"', r'"\u006b"']), key), ('"v"', value), ('"kk"', other)]
        members += rng.choice([[], [], [('"v"', "3")]])
        rng.shuffle(members)
        gap = rng.choice(["", "", " ", "\t\r "])
        return gap.join(["", "{", f"{gap},{gap}".join(map(f"{gap}:{gap}".join, members)), "}", ""])

    for _ in range(50):
        pools = [rng.choice([NUMBERS, STRINGS]), rng.choice([NUMBERS, NUMBERS, STRINGS])]
        pools.append(NUMBERS + STRINGS + NESTED)
        lines = [line(*map(rng.choice, pools)) for _ in range(rng.choice([1, 30, 300]))]
        cells = list(map(rng.choice, pools))
        cells[rng.randrange(3)] = rng.choice(ODD_VALUES + NESTED + STRINGS)
        odd = rng.choice([line(*cells), line(*cells), rng.choice(ODD_LINES), lines[0] * 2])
        lines.insert(rng.randint(0, len(lines)), odd)
        path = saved(rng, tmp_path / "a.jsonl", lines, ["\n", "\r\n", "\n\n"])
        key, value = rng.choice(["k"] * 9 + [("k", "v"), "K", 0]), rng.choice(["v", "v", ("v",)])
        assert_same_as_objects(rng, fs.read(path, errors="surrogateescape"), key, value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("reverse", [False, True])
def test_lines_sort_as_their_objects_do(tmp_path, encoding, reverse):
    content = "".join(random.Random(1).choices("ab\0é€\r\n\n", k=3000))
    (tmp_path / "a").write_bytes(content.encode(encoding))
    (tmp_path / "b").write_bytes(b"\x81\r" * (encoding != "utf-16"))
    files = fs.read(tmp_path / "[ab]", encoding=encoding, errors="surrogateescape")
    expected = sorted(files, reverse=reverse)
    with fs.sort(files, reverse=reverse, split_size=500, workers=2) as result:
        assert list(result) == expected
        assert result.counters["MAP_INPUT_RECORDS"] == len(expected)


def test_no_damaged_json_is_skimmed():
    rng = random.Random(1)
    skimmer, taken = Skimmer(JsonPicker(["k"]), 0, None), 0
    for _ in range(20_000):
        key, other = rng.choice(NUMBERS + STRINGS), rng.choice(NUMBERS + STRINGS + NESTED)
        letters = list(f'{{"k":{key},"o":{other}}}')
        at = rng.randrange(len(letters))
        letters[at : at + rng.randrange(3)] = rng.choices('{}[]:,"\\-+.eEu01 \t\0\x1f', k=at % 3)
        line = "".join(letters)
        if skimmer.skim(memoryview(line.encode()), None)[2]:
            assert not isinstance(json.loads(line)["k"], list | dict)
            taken += 1
    assert taken > 2000


def test_floats_are_read_exactly(tmp_path):
    rng = random.Random(1)
    numbers = [f"{rng.uniform(-1, 1) * 10 ** (n % 17):.{1 + n % 19}f}" for n in range(5000)]
    path = tmp_path / "a.jsonl"
    path.write_text("".join(f'{{"k":0,"v":{number}}}\n' for number in numbers))
    assert repr(list(fs.group(fs.read(path), "k", "v"))) == repr([(0, list(map(float, numbers)))])


@settings(derandomize=True, deadline=None, max_examples=500)
@given(
    st.lists(
        st.sampled_from(b"a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xe1\xed\xf0\xf4\xf5"), max_size=4
    ),
    st.integers(0, 70),
)
def test_utf8_is_judged_as_python_does(tail, length):
    data = b"a" * length + bytes(tail)
    assert is_utf8(memoryview(data)) == (data.decode(errors="ignore").encode() == data)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_bad_byte_is_placed(tmp_path, name):
    row = b"k,v\n" if name == "a.csv" else b'{"k":1}\n'
    (tmp_path / name).write_bytes(row * 200_000 + b"\xff\n")
    with pytest.raises(fs.InputError, match=f"{name}, line 200001: not utf-8"):
        fs.reduce(fs.read(tmp_path / name), "count", "k")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize("threads", [True, False])
def test_workers_make_few_objects(tmp_path, monkeypatch, name, threads):
    row = "{0},{1}\n" if name == "a.csv" else '{{"k":"{0}","v":"{1}"}}\n'
    rows = [row.format("k", "v"), *(row.format(n % 3, n) for n in range(100_000))]
    (tmp_path / name).write_text("".join(rows[name != "a.csv" :]))
    made, feed = [], text_job._feed

    def counting(feed_objects, collector, records):
        made.extend(records if isinstance(records, list) else ())
        feed(feed_objects, collector, records)

    if threads:
        monkeypatch.setattr(text_job, "_feed", counting)
    else:
        monkeypatch.setattr(text_job, "_MAX_THREADED_BYTES", 0)
    with fs.reduce(fs.read(tmp_path / name), "last", "k", "v", workers=2) as result:
        assert list(result) == [("0", "99999"), ("1", "99997"), ("2", "99998")]
    assert len(made) < 1000


def test_a_thread_that_is_told_to_stop_skims_no_more(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"k":1}\n' * 10)
    (piece,) = next(fs.read(tmp_path / "a.jsonl").splits(1000)).pieces
    rows = next(skimming.skim(piece, skimming.Wanted("k", None))).records
    stop = threading.Event()
    stop.set()
    with fs.Writer(tmp_path / "out", 1) as writer:
        stop_when(stop)
        try:
            with pytest.raises(Stopped):
                rows.add_to(writer.add.__self__)
        finally:
            stop_when(None)
