"""Windows of a time series or a recording. It uses only what `interplay` offers to everyone."""
