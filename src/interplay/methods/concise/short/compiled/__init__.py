"""The short fit's inner loops. They are imported where they are first used, since Numba is slow to load."""
