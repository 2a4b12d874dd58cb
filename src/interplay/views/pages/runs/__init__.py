"""The page of a run, and the data that its script draws."""
