"""Heads, channels, neurons and layers of a PyTorch model. It uses only what `interplay` offers to everyone."""
