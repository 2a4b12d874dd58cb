"""PredDiff's relevances and joint effects.

`method` holds the public class and `expectation` computes its effects. `intervals` gives them bounds, `probing` sees
what the draws may have missed, and `calibration` scales a classifier's logits first.
"""
