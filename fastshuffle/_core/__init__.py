"""Python objects to bytes and back, and every loop that runs once per record."""
