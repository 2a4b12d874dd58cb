"""How each library's models are called, and what their outputs are."""
