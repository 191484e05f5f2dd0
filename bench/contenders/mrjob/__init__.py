"""One script, which mrjob and fastshuffle both run."""
