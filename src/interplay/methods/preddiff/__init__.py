"""PredDiff's relevances and joint effects.

`method` holds the public class and `expectation` computes its effects. `bootstrap` gives them intervals, and
`calibration` scales a classifier's logits first.
"""
