"""Shapley and Banzhaf values, and their interaction indices."""
