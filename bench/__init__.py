"""Compares fastshuffle with its peers. Contenders import this package, so it stays empty."""
