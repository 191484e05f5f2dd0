"""Keep the first of the documents, {"text": ...}, that have exactly the same text.

python examples/dedup.py 'crawl/*.jsonl.gz' unique.jsonl.gz
"""

import sys

import fastshuffle as fs


def first(text, documents):
    yield documents[0]


documents, output = sys.argv[1:]
result = fs.mapreduce(
    fs.read(documents),
    lambda document: [(document["text"], document)],
    first,
    combiner="first",
    output=output,
)
counters = result.counters
print(f"kept {counters['REDUCE_OUTPUT_RECORDS']} of {counters['MAP_INPUT_RECORDS']} documents")
