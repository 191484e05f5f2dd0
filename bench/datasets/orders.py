"""One table of orders, in each format. Sizes are in rows."""

import csv
import io
from typing import BinaryIO

import msgspec
import numpy as np

from bench.datasets.cells import Zipf
from bench.datasets.objects import some_words
from bench.inputs import Input

ORDERS_PER_USER = 5


def _columns(size: int, rng: np.random.Generator) -> dict[str, list]:
    cities = np.array(some_words(500, rng), object)
    notes = np.array([*some_words(97, rng), "late, again", 'the "big" one', "café"], object)
    return {
        "id": rng.permutation(size).tolist(),
        "user": rng.integers(size // ORDERS_PER_USER + 1, size=size).tolist(),
        "city": cities[Zipf(len(cities)).draw(size, rng)].tolist(),
        "cents": rng.integers(10**5, size=size).tolist(),
        "note": rng.choice(notes, size).tolist(),
    }


def orders(suffix: str, rows: int) -> Input:
    def write(file: BinaryIO, size: int, rng: np.random.Generator) -> None:
        columns = _columns(size, rng)
        records = zip(*columns.values(), strict=True)
        if suffix == "parquet":
            import pyarrow.parquet

            pyarrow.parquet.write_table(pyarrow.table(columns), file, row_group_size=1 << 17)
        elif suffix == "jsonl":
            objects = (dict(zip(columns, record, strict=True)) for record in records)
            file.write(msgspec.json.Encoder().encode_lines(objects))
        else:
            text = io.StringIO()
            table = csv.writer(
                text, delimiter="," if suffix == "csv" else "\t", lineterminator="\n"
            )
            table.writerow(columns)
            table.writerows(records)
            file.write(text.getvalue().encode())

    return Input(f"orders.{suffix}", write, rows)
