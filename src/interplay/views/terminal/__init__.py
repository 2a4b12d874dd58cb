"""Results and runs as text, laid out by Rich."""
