"""For each word, the files that hold it.

python examples/inverted_index.py 'books/*.txt' index.jsonl
"""

import sys

import fastshuffle as fs


def postings(line):
    file = fs.task().file
    for word in line.lower().split():
        yield word, [file]


def union(word, lists):
    yield word, sorted(set().union(*lists))


texts, index = sys.argv[1:]
fs.mapreduce(fs.read(texts), postings, union, combiner=union, sort=True, output=index)
