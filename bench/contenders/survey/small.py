"""One call on a hundred lines."""

import fastshuffle as fs
from bench.contenders.survey import write_pairs


def _pairs(source):
    with open(source) as lines:
        return [(word, len(line)) for line in lines for word in line.split()]


def ours(source, output, verb):
    pairs = _pairs(source)
    if verb == "sort":
        result = fs.sort(pairs, key=0)
    elif verb == "group":
        result = fs.group(pairs)
    elif verb == "reduce":
        result = fs.reduce(pairs, "sum")
    else:
        import numpy as np

        columns = fs.Columns(*map(np.array, zip(*pairs, strict=True)))
        result = zip(*fs.reduce(columns, "sum").columns(), strict=True)
    write_pairs(result, output)


def model(source, output, verb):
    pairs = sorted(_pairs(source), key=lambda pair: pair[0])
    if verb != "sort":
        groups = {}
        for key, value in pairs:
            groups.setdefault(key, []).append(value)
        pairs = [(key, each if verb == "group" else sum(each)) for key, each in groups.items()]
    write_pairs(pairs, output)
