"""Games, and the evaluator through which they reach a model."""
