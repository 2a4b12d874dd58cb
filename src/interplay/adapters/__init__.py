"""From a model and an input to a game. Adapters know nothing of methods."""
