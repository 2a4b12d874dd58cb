"""Figures about results: stability, comparison and faithfulness."""
