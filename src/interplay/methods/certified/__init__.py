"""Exact AND-OR decompositions, solved as a linear program with a certificate."""
