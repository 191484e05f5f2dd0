"""Count words.

fastshuffle run examples/wordcount.py BOOK.txt... -o counts.txt
"""


def mapper(line):
    for word in line.split():
        yield word, 1


reducer = "sum"
