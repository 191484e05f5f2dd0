"""Rank the pages of a graph, given as lines of `source target`. Each round is one job.

python examples/pagerank.py links.txt ranks.txt
"""

import sys

import fastshuffle as fs

DAMPING = 0.85
ROUNDS = 20


def both_ends(line):
    source, target = line.split()
    return [(source, target), (target, None)]


def start(page, targets):
    yield page, 1.0, [target for target in targets if target is not None]


def spread(node):
    page, rank, targets = node
    yield page, targets
    for target in targets:
        yield target, rank / len(targets)


def gather(page, values):
    targets = next(value for value in values if isinstance(value, list))
    received = sum(value for value in values if isinstance(value, float))
    yield page, 1 - DAMPING + DAMPING * received, targets


links, output = sys.argv[1:]
nodes = fs.mapreduce(fs.read(links), both_ends, start)
for _ in range(ROUNDS):
    nodes = fs.mapreduce(nodes, spread, gather)  # The last round's files go with its Result.
ranks = fs.mapreduce(nodes, lambda node: [node[:2]])
fs.sort(ranks, key=1, reverse=True, output=output)
