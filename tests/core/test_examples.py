import numpy as np

import interplay as ip


def test_a_game_s_sample_follows_the_examples_more_closely_than_a_random_one():
    examples = np.random.default_rng(0).normal(size=(800, 4, 3))
    masker = ip.Examples(examples, 32)

    def error(samples):
        return np.square(masker.fill(None, None, samples).mean(0) - examples.mean(0)).mean()

    rngs = [np.random.default_rng(seed) for seed in range(20)]
    balanced = np.mean([error(masker.draw_for_game(rng)) for rng in rngs])
    assert balanced < 0.5 * np.mean([error(masker.draw(32, rng)) for rng in rngs])
