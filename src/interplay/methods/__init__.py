"""The methods: small frozen objects that turn a game into a result. They know nothing of models."""
