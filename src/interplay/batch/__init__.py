"""Many inputs: running them together, keeping their results, and what they show as a whole."""
