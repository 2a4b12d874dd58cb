"""Ways to see a result. They read results and need no model."""
