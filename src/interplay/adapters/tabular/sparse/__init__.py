"""Rows in SciPy's sparse formats. They stay sparse, so an absent entry means whatever it means to the model.

A row's players are the columns that it stores, and one more for all the columns that it does not.
"""
