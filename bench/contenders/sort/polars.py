"""One lazy query."""

import sys

from bench.contenders.polars_setup import scan_lines, sink

source, output = sys.argv[1:]
sink(scan_lines(source).sort("line"), output)
