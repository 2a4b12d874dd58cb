"""Plumbing that knows nothing of games: checks of arguments, progress bars, files and Numba."""
