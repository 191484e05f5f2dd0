"""One Counter for each core, fed whole blocks so that its C loop does the counting."""

import sys
from collections import Counter

from bench.contenders.splitting import blocks, on_every_core


def count(path, share):
    counts = Counter()
    for block in blocks(path, share):
        counts.update(block.split())
    return counts


source, output = sys.argv[1:]
total, *others = on_every_core(count, source)
for counts in others:
    total.update(counts)
with open(output, "w") as file:
    file.writelines(f"{word}\t{number}\n" for word, number in total.items())
