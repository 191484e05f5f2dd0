"""Jobs over lines of text that need no Python per record."""
