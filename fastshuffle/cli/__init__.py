"""The `fastshuffle` command, one module per subcommand."""
