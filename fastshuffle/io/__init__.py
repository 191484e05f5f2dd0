"""Users' files: finding, splitting, parsing and writing them."""
