"""Outputs that are already paid for, in memory and in a cache file."""
