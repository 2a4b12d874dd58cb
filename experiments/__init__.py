"""Both papers' experiments, on the public interface."""
