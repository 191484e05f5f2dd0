"""Puts the programs of other engines on this shuffle. Each module imports its own engine."""
