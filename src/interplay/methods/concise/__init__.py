"""The default method. `method` decides which masks to score, and `fitting` fits sparse AND and OR terms to them."""
