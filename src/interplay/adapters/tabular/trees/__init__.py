"""Exact scores of tree ensembles under marginal masking, from their leaves."""
