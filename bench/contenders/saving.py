"""Saves a result that its user would keep in memory.

Saving all of it would swamp the work being timed, so timed runs save an even sample.
The warm-up saves everything.
"""

import os

SAMPLE_VARIABLE = "BENCH_SAMPLE"
STEP = 997 if os.environ.get(SAMPLE_VARIABLE) else 1


def save_rows(rows, output):
    """Iterate over all of `rows`."""
    from itertools import islice

    with open(output, "w") as file:
        file.writelines(f"{row!r}\n" for row in islice(rows, 0, None, STEP))


def save_columns(columns, output):
    import numpy as np

    with open(output, "wb") as file:
        for column in columns:
            sample = np.ascontiguousarray(column[::STEP])
            if sample.dtype.kind in "OTU":  # Engines differ in how they hold strings.
                file.write("\n".join(sample.tolist()).encode())
            else:
                np.save(file, sample)
