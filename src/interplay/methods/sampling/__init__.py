"""The one sample of masks that terms, Shapley values and interaction indices are all estimated from.

- `allocation`: whether to score a whole table, and otherwise how to divide the budget.
- `design`: which masks to draw. They come in complementary pairs, of all sizes, and keep their `spacing`.
- `sample`: their scores, and what is known of the error in those.
- `deviations`: what each background row adds to a score, where a mask is scored on only some of them.
- `intervals`: 95 % intervals for any estimate that is linear in the scores. `balance` and `missed` give their part
  for the background.
- `dummies`, `noise` and `additivity`: three direct checks, for what a regression could only guess.
- `checks`: runs the search for dummies on a game.
"""
