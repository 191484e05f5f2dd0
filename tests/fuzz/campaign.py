"""Usage, in tests/: python -m fuzz.campaign MODULE.TARGET FIRST END

Tries the cases numbered FIRST up to END. A case follows from its number alone, and each number is
printed first, so the last one names the case that failed or crashed.
"""

import pickle
import sys
from importlib import import_module
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import fastshuffle as fs


def refuse(*_, **__):
    raise fs.ShuffleError("fuzzed bytes are never unpickled")


def main(name, first, end):
    pickle.loads = refuse  # Before the decoder first looks it up.
    module, _, function = name.partition(".")
    target = getattr(import_module(f"fuzz.{module}"), function)
    with TemporaryDirectory() as folder:
        for case in range(int(first), int(end)):
            print(case, flush=True)
            target(Random(case), Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
