"""Count words into lines of `word<TAB>count`."""


def mapper(line):
    for word in line.split():
        yield word, 1
