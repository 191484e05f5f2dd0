"""Map outputs: writing, locating, fetching and merging them."""
