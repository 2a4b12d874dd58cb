"""Linear models, whose games have a closed form: each player adds its own amount, whatever the others do."""
