"""Prose, a click log, URLs and numbers. Sizes are in bytes and are met within a few percent."""

from typing import BinaryIO

import numpy as np

from bench.datasets.cells import Zipf, chunks, constants, decimal, join, words
from bench.inputs import Input

MB = 10**6
VOCABULARY = 10**6
WORDS_PER_LINE = 12
# Mean sizes of what the writers below make.
PROSE_LINE_BYTES = 83
CLICK_BYTES = 62
URL_BYTES = 67
NUMBER_BYTES = 12


def write_prose(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
    # As in real text, frequent words are short.
    lengths = 2 + np.log10(np.arange(1, VOCABULARY + 1)).astype(int)
    vocabulary = words(lengths + rng.integers(4, size=VOCABULARY), rng)
    zipf = Zipf(VOCABULARY)
    separators = constants(*[b" "] * (WORDS_PER_LINE - 1), b"\n")
    for rows in chunks(max(1, size // PROSE_LINE_BYTES) * WORDS_PER_LINE):
        file.write(join(vocabulary[zipf.draw(len(rows), rng)], separators[rows % WORDS_PER_LINE]))


def write_clicks(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
    """Write `time, user, URL` in time order, with about 5 distinct URLs in 8 lines."""
    lines = max(1, size // CLICK_BYTES)
    pages = lines * 9 // 8
    popular = Zipf(pages)
    hosts = words(rng.integers(5, 12, 199), rng)
    sections = words(rng.integers(4, 10, 47), rng)
    for rows in chunks(lines):
        page = rng.integers(pages, size=len(rows))
        hot = rng.random(len(rows)) < 0.1
        page[hot] = popular.draw(hot.sum(), rng)
        time = decimal(1_700_000_000 + rows // 100 + rng.integers(3, size=len(rows)))
        user = decimal(rng.integers(10**6, size=len(rows)))
        host, section = hosts[page % len(hosts)], sections[page % len(sections)]
        url = b"https://www.", host, b".test/", section, b"/p", decimal(page)
        file.write(join(time, b"\tu", user, b"\t", *url, b"\n"))


def write_urls(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
    """Write URLs of a few sites, so that neighbours in order share most of their bytes."""
    hosts = words(rng.integers(5, 12, 50), rng)
    folders = words(rng.integers(4, 12, 1000), rng)
    host_zipf, folder_zipf = Zipf(len(hosts)), Zipf(len(folders))
    for rows in chunks(max(1, size // URL_BYTES)):
        host = hosts[host_zipf.draw(len(rows), rng)]
        outer = folders[rng.integers(20, size=len(rows))]
        inner = folders[folder_zipf.draw(len(rows), rng)]
        page = decimal(rng.integers(10**8, size=len(rows)))
        path = outer, b"/", inner, b"/", page, b".html\n"
        file.write(join(b"https://www.", host, b".test/catalogue/", *path))


def write_numbers(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
    signs = constants(b"", b"-")
    for rows in chunks(max(1, size // NUMBER_BYTES)):
        sign = signs[rng.integers(2, size=len(rows))]
        whole, cents = (decimal(rng.integers(end, size=len(rows))) for end in (10**8, 100))
        file.write(join(sign, whole, b".", cents, b"\n"))


PROSE = Input("prose.txt", write_prose, 200 * MB)
HUNDRED_LINES = Input("prose.txt", write_prose, 100 * PROSE_LINE_BYTES, scales=False)
CLICKS = Input("clicks.log", write_clicks, 500 * MB)
URLS = Input("urls.txt", write_urls, 500 * MB)
NUMBERS = Input("numbers.txt", write_numbers, 200 * MB)
