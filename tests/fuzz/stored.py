"""Runs whose checksums are right and whose contents are not.

Each target takes a source of randomness and an empty folder, and tries one case.
"""

from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import cache
from io import StringIO
from pathlib import Path

from fuzz.mutation import mutated, overwritten
from run_format import Run, records_in
from stages import groups_of, pairs_of, sorted_source

import fastshuffle as fs
from fastshuffle._core.columns import Kind, Misfit
from fastshuffle._core.decoder import Decoder
from fastshuffle._core.encoder import Encoder
from fastshuffle._core.sources import Census, Fold
from fastshuffle.arrays.layout import ColumnType, FieldTypes, read_rows
from fastshuffle.cli.main import main

KEPT = Path(__file__).parents[1] / "limits/version1"
# A well-framed record can still hold a day past the year 9999, or a list as the name in a dict.
BAD_CONTENTS = fs.ShuffleError, ValueError, TypeError, ArithmeticError
DTYPES = ["i8", "u8", "f8", "?", "M8[D]", "M8[us]", "m8[us]", "M8[ns]", "m8[ns]", "U3", "S3"]
COLUMN_TYPES = [*map(ColumnType.of, DTYPES)]
COLUMN_TYPES += [ColumnType.of(object)._replace(kind=kind) for kind in (Kind.TEXT, Kind.BYTES)]


@cache
def _samples():
    return {path.name: path.read_bytes() for path in sorted(KEPT.iterdir())}


@cache
def _records():
    runs = [Run.parse(data) for name, data in _samples().items() if not name.startswith("raw")]
    found = [record for run in runs for block in run.blocks for record in records_in(block.stored)]
    means = [(b"\1", b"\x1d\2" + bytes(7) + total) for total in (b"\1\5", b"\x1c" + bytes(16))]
    return [*found, *means, (b"\x1b\x0e\1\x19a\0\0", Encoder([]).encode((1.5, "a")))]


def _read_every_way(random, folder, name, run, refusals):
    path = folder / "spoilt"
    path.write_bytes(bytes(run))
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        assert main(["inspect", str(path)]) in (0, 1)
    options = random.choice([{}, {}, {"fetch": _fetch}, {"combiner": "first"}])
    outputs = [path]
    if random.random() < 0.5:
        outputs.append(other := folder / "other")
        twin = Run.parse(_samples()[name])
        twin.facts = bytes(16) + twin.facts[16:]
        other.write_bytes(bytes(twin))
    partition = random.choice(run.blocks).partition if name == "partitions" else 0
    settings = {"memory": "1MB", "tmp": folder, "copy_backoff": 0, **options}
    with suppress(refusals), fs.Reader(outputs, partition, **settings) as reader:
        list(random.choice([reader, reader.groups()]))


def _fetch(path, offset, length):
    return Path(path).read_bytes()[offset : offset + length]


def blocks(random, folder):
    name = random.choice(list(_samples()))
    run = Run.parse(_samples()[name])
    block = random.choice(run.blocks)
    field = random.choice(["stored"] * 6 + ["raw_bytes", "records", "partition", "codec"])
    if field == "stored":
        block.stored = overwritten(random, block.stored)
    else:
        setattr(block, field, random.choice([0, 1, 2, 7, 255, (getattr(block, field) + 1) % 256]))
    _read_every_way(random, folder, name, run, BAD_CONTENTS)


def index(random, folder):
    name = random.choice(["partitions", "partitions", "order", "raw-none", "raw-zlib"])
    run = Run.parse(_samples()[name])
    spoil = random.choice([overwritten, overwritten, mutated])
    if part := random.choice([run.pages, run.first_marks, None]):
        part[0] = spoil(random, part[0])
    else:
        run.facts = run.facts[:16] + spoil(random, run.facts[16:])
    _read_every_way(random, folder, name, run, fs.ShuffleError)


def _spoilt_records(random):
    """Raw records are stored as given, so these can be read as if they were encoded."""
    key, value = random.choice(_records())
    spoilt = [(mutated(random, key), value), (key, mutated(random, value))]
    return random.choices([*spoilt, (key, random.choice(_records())[1])], k=random.randint(1, 3))


def keys_and_values(random, folder):
    records = _spoilt_records(random)
    Decoder().describe_key(records[0][0])
    source = Census(sorted_source(records, raw=True), random.random() < 0.2)
    if fold := random.choice([None, None, None, "sum", "mean", "min", "last"]):
        source = Fold(source, fold, False, Encoder([]))
    with suppress(BAD_CONTENTS):
        random.choice([pairs_of, groups_of])(source)


def columns(random, folder):
    records = _spoilt_records(random)
    for kind in COLUMN_TYPES:
        compound = random.random() < 0.2
        sides = [FieldTypes([kind, *random.choices(COLUMN_TYPES, k=compound)], compound)]
        sides.insert(random.randrange(2), FieldTypes())
        with suppress(Misfit):
            rows = sum(
                len(c[0].missing) for c in read_rows(sorted_source(records, raw=True), *sides)
            )
            assert rows == len(records)
