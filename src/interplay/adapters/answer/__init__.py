"""Games from a language model's answer and the named parts of its prompt."""
