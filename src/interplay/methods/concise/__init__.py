"""The default method: a sparse fit of AND and OR terms."""
