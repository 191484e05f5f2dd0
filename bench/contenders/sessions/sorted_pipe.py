"""Reduces clicks that arrive on standard input, sorted by URL."""

import sys
from itertools import groupby, repeat
from operator import itemgetter

from bench.contenders.sessions import reducer


def main():
    write = sys.stdout.write
    for url, clicks in groupby(map(str.split, sys.stdin, repeat("\t")), itemgetter(2)):
        for key, value in reducer(url[:-1], [(user, int(time)) for time, user, _ in clicks]):
            write(f"{key}\t{value}\n")


sys.stdout.reconfigure(write_through=False)  # Whatever PYTHONUNBUFFERED says.
main()
