"""Count the names in the source of Python's own library, in 64 MB of memory."""

import re
import sysconfig
from itertools import islice
from pathlib import Path

import fastshuffle as fs

NAME = re.compile(r"[A-Za-z_]\w{3,}")


def names(line):
    for name in NAME.findall(line):
        yield name, 1


library = Path(sysconfig.get_path("stdlib"))
paths = [path for path in library.rglob("*.py") if "site-packages" not in path.parts]
with fs.mapreduce(fs.read(paths, errors="replace"), names, "sum", memory="64MB") as counts:
    print(f"The commonest names in {len(paths):,} files of Python's library:\n")
    for name, count in islice(fs.sort(counts, key=1, reverse=True), 10):
        print(f"{count:>10,}  {name}")
    print(f"\n{counts.summary()}")
