"""Sweeps that derive the tuned constants of the source. README.md in this folder says how to run and add one."""
