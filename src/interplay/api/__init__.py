"""The verbs: run a method and its checks on a game, or say what that would cost."""
