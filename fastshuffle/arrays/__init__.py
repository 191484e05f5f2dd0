"""NumPy and Arrow arrays as many records at once."""
