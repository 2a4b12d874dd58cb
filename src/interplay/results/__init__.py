"""Every frozen result type, and the file format."""
