"""Lines in and out of Polars, with no quoting."""

import polars as pl


def scan_lines(source):
    schema = {"line": pl.String}
    return pl.scan_csv(source, has_header=False, separator="\t", quote_char=None, schema=schema)


def sink(frame, output):
    frame.sink_csv(output, include_header=False, separator="\t", quote_style="never")
