"""Jobs with Python callbacks over CSV, JSON Lines and Parquet."""

from collections import Counter, defaultdict
from itertools import chain
from operator import itemgetter

import fastshuffle as fs
from bench.contenders.cores import CORES
from bench.contenders.splitting import blocks, byte_blocks, on_every_core
from bench.contenders.survey import MEMORY, write_pairs
from bench.contenders.survey.text import total


def _json(path, share):
    import msgspec

    decode = msgspec.json.Decoder().decode_lines
    return chain.from_iterable(map(decode, byte_blocks(path, share)))


def _all_json(path):
    import msgspec

    with open(path, "rb") as file:
        yield from map(msgspec.json.Decoder().decode, file)


def _delimited(path, share):
    import csv

    lines = chain.from_iterable(map(str.splitlines, blocks(path, share)))
    rows = csv.reader(lines, delimiter="," if path.endswith("csv") else "\t")
    if share == 0:
        next(rows)
    return rows


def _cities_and_cents(path, share):
    """Read as little as the format allows: no dict for a row of CSV, two columns of Parquet."""
    if path.endswith("jsonl"):
        return map(itemgetter("city", "cents"), _json(path, share))
    if not path.endswith("parquet"):
        return map(itemgetter(2, 3), _delimited(path, share))
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(path)
    groups = range(share, file.num_row_groups, CORES)
    tables = (file.read_row_group(n, ["city", "cents"]).to_pydict() for n in groups)
    return chain.from_iterable(zip(*table.values(), strict=True) for table in tables)


def ours_totals(source, output, *columns):
    def mapper(order):
        yield order["city"], int(order["cents"])

    rows = fs.read(source, columns=columns or None)
    fs.mapreduce(rows, mapper, "sum", output=output, memory=MEMORY)


def _totals(path, share):
    totals = defaultdict(int)
    for city, cents in _cities_and_cents(path, share):
        totals[city] += int(cents)
    return Counter(totals)


def totals(source, output):
    write_pairs(total(on_every_core(_totals, source)).items(), output)


def ours_distinct(source, output):
    fs.reduce(fs.read(source), "first", key="text", value="id", memory=MEMORY, **_as_json(output))


def _as_json(output):
    return {"output": output, "output_format": "jsonl"}


def _write_json(records, output):
    import msgspec

    with open(output, "wb") as file:
        file.write(msgspec.json.Encoder().encode_lines(records))


def distinct(source, output):
    first = {}
    for document in _all_json(source):
        first.setdefault(document["text"], document["id"])
    _write_json(sorted(first.items()), output)


def ours_documents(source, output):
    fs.sort(fs.read(source), key=_score, memory=MEMORY, **_as_json(output))


def _score(document):
    return document["source"]["score"]


def documents(source, output):
    _write_json(sorted(_all_json(source), key=_score), output)


def _by_user(order):
    yield order["user"], (order["id"], order["cents"])


def _swing(user, orders):
    yield user, orders[-1][1] - orders[0][1]


def ours_secondary(source, output):
    fs.mapreduce(fs.read(source), _by_user, _swing, order=0, output=output, memory=MEMORY)


def secondary(source, output):
    groups = defaultdict(list)
    for order in _all_json(source):
        groups[order["user"]].append((order["id"], order["cents"]))
    swings = (_swing(user, sorted(orders)) for user, orders in groups.items())
    write_pairs(chain.from_iterable(swings), output)


def _attach(key, cities, amounts):
    if amounts:
        yield key, f"{cities[0]} {sum(amounts)}"


def ours_join(source, output):
    """Join the table's `id` with its own `user`, reading it once for each."""
    left = fs.read(source), lambda order: [(order["id"], order["city"])]
    right = fs.read(source), lambda order: [(order["user"], order["cents"])]
    fs.mapreduce([left, right], reducer=_attach, output=output, memory=MEMORY)


def join(source, output):
    cities = dict(map(itemgetter("id", "city"), _all_json(source)))
    amounts = defaultdict(list)
    for order in _all_json(source):
        amounts[order["user"]].append(order["cents"])
    joined = (_attach(key, [cities[key]], values) for key, values in amounts.items())
    write_pairs(chain.from_iterable(joined), output)


def _hot_key(order):
    """Give nine orders in ten the same key."""
    return 0 if order["id"] % 10 else order["user"]


def _variety(key, amounts):
    yield key, len(set(amounts))


def ours_skewed(source, output):
    def mapper(order):
        yield _hot_key(order), order["cents"]

    fs.mapreduce(fs.read(source), mapper, _variety, output=output, memory=MEMORY)


def skewed(source, output):
    groups = defaultdict(list)
    for order in _all_json(source):
        groups[_hot_key(order)].append(order["cents"])
    write_pairs(chain.from_iterable(map(_variety, groups, groups.values())), output)
