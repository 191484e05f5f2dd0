"""From two NumPy arrays to two in key order. The third argument is `sort` or `sum`."""
