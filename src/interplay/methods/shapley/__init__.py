"""Shapley and Banzhaf values, and their interaction indices.

`method` holds the public class and `indices` the exact formulas. `design` samples masks, and `regression` estimates
Shapley values from their scores.
"""
