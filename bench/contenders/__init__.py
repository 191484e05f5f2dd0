"""Scripts that are timed as whole processes. Each takes an input and an output path."""
