"""Key specifications with lines to use them on, and CSV that is cut into splits."""

from contextlib import suppress

from fuzz.mutation import jumble, mutated

import fastshuffle as fs
from fastshuffle._core.kvbuffer import KVBuffer, Spill
from fastshuffle._core.line_order import LineOrder, LineReader
from fastshuffle._core.streaming import Aggregate, LineCollector, RecordPrinter, Reprinter
from fastshuffle.text.keys import parse_keys
from fastshuffle.text.streaming.keys import Cut, Route, parse_spans

NUMBERS = ["1", "1", "2", "2", "3", "9", "0", "999999999", str(1 << 32), str(1 << 64), "9" * 5000]
CELLS = [b" ", b"\t", b"\t", b",", b"-", b"+", b".", b"0", b"1", b"9" * 25, b"e", b"e9999", b"0x"]
CELLS += [b"K", b"nan", b"inf", b"a", b"Z" * 40, b"\0", b"\1", b"\xff", b"\r", b"1" * 300]
AGGREGATES = [b"LongValueSum", b"DoubleValueSum", b"LongValueMax", b"StringValueMin"]
AGGREGATES += [b"UniqValueCount", b"ValueHistogram"]


def _span(random, letters):
    def position():
        numbers = ".".join(random.choices(NUMBERS, k=random.randint(1, 2)))
        return numbers + jumble(random, letters, 2)

    text = ",".join(position() for _ in range(random.randint(1, 2)))
    return mutated(random, text.encode()).decode("latin-1") if random.random() < 0.1 else text


def _lines(random):
    return [jumble(random, CELLS, 8) for _ in range(random.randint(1, 20))]


def _sorted(buffer):
    region = buffer.seal(last=True)
    Spill(region).wait()
    return region.source(0, len(region))


def sort_keys(random, folder):
    try:
        spans = [_span(random, "bfghnr") for _ in range(random.randint(0, 2))]
        keys = parse_keys(spans, jumble(random, "bfghnr", 1))
    except fs.ConfigError:
        return
    flags = {name: random.random() < 0.3 for name in ("reverse", "stable")}
    order = LineOrder(keys, separator=random.choice([None, b",", b"\0", b"\xff"]), **flags)
    lines, buffer = _lines(random), KVBuffer(1 << 20, suffixed=order.suffixed)
    order.add(buffer, memoryview(b"\n".join(lines) + b"\n"), b"\1")
    room = bytearray(1 << 16)
    size = LineReader(order, _sorted(buffer)).readinto(memoryview(room))
    assert sorted(bytes(room[:size]).split(b"\n")[:-1]) == sorted(lines)


def streaming_keys(random, folder):
    try:
        spans = [
            parse_spans("p", " ".join(f"-k{_span(random, 'nr')}" for _ in range(count)))
            for count in random.choices([0, 1, 1, 2], k=2)
        ]
    except fs.ConfigError:
        return
    separator, aggregates = random.choice([b"\t", b",", b"00"]), random.random() < 0.3
    route = Route(random.choice(["text", "long", "fields"]), *spans, separator, aggregates)
    cut = Cut(random.choice([b"\t", b". "]), random.choice([1, 2, 999]))
    lines = _lines(random)
    if aggregates:
        lines = [random.choice(AGGREGATES) + b":k" + cut.separator + line for line in lines[:3]]
    text, buffer = b"\n".join(lines) + b"\n", KVBuffer(1 << 20, partitions=3)
    Reprinter(cut, separator).reprint(text)
    with suppress(fs.ShuffleError):
        LineCollector(buffer, cut, route).add(text)
        source = _sorted(buffer)
        source = Aggregate(Aggregate(source), final=True) if aggregates else source
        printer = RecordPrinter(source, route.wraps and not aggregates, b"\t")
        printed = 0
        while printer.next_partition() is not None:
            printed += sum(bytes(text).count(b"\n") for text in _taken(printer))
        assert aggregates or printed == source.records >= len(lines)


def _taken(printer):
    while text := printer.take():
        yield text


def csv_cuts(random, folder):
    def cell():
        quoted = jumble(random, [b"a", b",", b'""', b"\n", b"\r\n", b"\r", "é".encode()], 5)
        return random.choice([b'"' + quoted + b'"', b"", b"ab", b'a"b'])

    newline = random.choice([b"\n", b"\r\n", b"\r"])
    data = b"".join(cell() + b"," + cell() + newline for _ in range(random.randint(1, 30)))
    path = folder / "rows.csv"
    path.write_bytes(b"x,y" + newline + (mutated(random, data) if random.random() < 0.6 else data))
    files = fs.read(path, header=random.random() < 0.5, delimiter=random.choice([None, ","]))

    def rows(split_bytes):
        with suppress(fs.InputError):
            batches = (batch for split in files.splits(split_bytes) for batch in split.read())
            return [row for batch in batches for row in batch.records]

    assert rows(random.randint(1, 60)) == rows(1 << 30)
