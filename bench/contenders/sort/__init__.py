"""Sort lines by their bytes."""
