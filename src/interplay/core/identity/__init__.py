"""What identifies a model and an input across processes. Caches and run folders are tied to it."""
