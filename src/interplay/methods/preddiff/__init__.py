"""PredDiff's relevances and joint effects."""
