"""A dict of lists, with the cyclic collector off."""

import gc
import sys
from collections import defaultdict

from bench.contenders.sessions import reducer


def main(source, output):
    groups = defaultdict(list)
    with open(source) as lines:
        for line in lines:
            time, user, url = line.split("\t")
            groups[url].append((user, int(time)))
    with open(output, "w") as file:
        for url, hits in groups.items():
            for key, value in reducer(url[:-1], hits):
                file.write(f"{key}\t{value}\n")


gc.disable()
main(*sys.argv[1:])
