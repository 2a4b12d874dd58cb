"""Games over the words of a text."""
