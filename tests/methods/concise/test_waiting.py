"""What `Concise` spends on a network, and how it ends early."""

import numpy as np
import pytest
import torch

import interplay as ip
from interplay.methods import interruption
from tests.support import planted_scores


class Words(torch.nn.Module):
    """A saturating sum of words, and one pair that acts together. It counts its rows."""

    def __init__(self, n_words, pair=3.0, has_gradients=True):
        super().__init__()
        weights = np.random.default_rng(0).standard_t(3, n_words) * 2 / n_words**0.5
        vectors = np.zeros((n_words + 1, 3))
        vectors[1:, 0] = weights
        vectors[1, 1] = vectors[2, 2] = 1
        self.embedding = torch.nn.Embedding.from_pretrained(torch.tensor(vectors))
        self.pair = pair
        self.has_gradients = has_gradients
        self.rows = 0

    def forward(self, ids):
        self.rows += len(ids)
        with torch.set_grad_enabled(self.has_gradients and torch.is_grad_enabled()):
            total, first, second = self.embedding(ids).sum(1).T
            return total + self.pair * first * second + 0.8 * torch.sin(997 * total.detach())


def words_game(n_words, noise=0.001, **options):
    vocabulary = {"<pad>": 0} | {f"w{index}": index + 1 for index in range(n_words)}
    model = Words(n_words, **options)
    return ip.text(model, " ".join(list(vocabulary)[1:]), tokenizer=vocabulary, noise=noise), model


@pytest.mark.parametrize(("n_words", "most"), [(6, 80), (9, 560), (12, 560), (25, 560), (200, 680)])
def test_a_network_is_explained_with_churn_from_a_few_hundred_rows(n_words, most):
    game, model = words_game(n_words)
    bound = ip.estimate(game, timed=False)
    result = ip.explain(game)
    assert result.calls <= bound.calls <= most
    assert model.rows <= most + 10
    assert result.churn is not None
    assert ("and", (0, 1)) in result.listed.as_dict() or n_words == 200


def test_the_terms_do_not_depend_on_the_reruns():
    assert ip.explain(words_game(20)[0], reruns=0).listed == ip.explain(words_game(20)[0], reruns=2).listed


@pytest.mark.parametrize("n_words", [8, 14])
def test_a_partial_rerun_tells_slight_noise_from_strong(n_words):
    slight, strong = (
        np.mean([ip.explain(words_game(n_words, noise)[0], seed=s).churn for s in range(3)]) for noise in (1e-9, 2)
    )
    assert slight < 0.25 < strong


def test_gradients_make_few_masks_go_further():
    masks = np.random.default_rng(1).random((2000, 150)) < 0.5
    errors = []
    for has_gradients in True, False:
        game, _ = words_game(150, pair=0, has_gradients=has_gradients)
        result = ip.explain(game, ip.Concise(budget=200), reruns=0)
        errors.append(np.mean((game(masks) - result.predict(masks)) ** 2))
    assert errors[0] < 0.7 * errors[1]


def test_misleading_gradients_are_not_believed(monkeypatch):
    game, _ = words_game(60)
    monkeypatch.setattr(type(game), "slopes", lambda _, points: None)
    unguided = ip.explain(game, reruns=0)
    monkeypatch.setattr(type(game), "slopes", lambda _, points: np.cos(np.arange(60) * 7.0) + 0 * points)
    misled = ip.explain(words_game(60)[0], reruns=0)
    assert misled.fidelity > unguided.fidelity - 0.03
    assert np.corrcoef(misled.totals, unguided.totals)[0, 1] > 0.9


def test_an_exact_network_stops_early():
    class Pair(Words):
        def forward(self, ids):
            self.rows += len(ids)
            return self.embedding(ids).sum(1)[:, 1:].prod(1)

    vocabulary = {"<pad>": 0} | {f"w{index}": index + 1 for index in range(20)}
    result = ip.explain(ip.text(Pair(20), " ".join(list(vocabulary)[1:]), tokenizer=vocabulary))
    assert result.listed.as_dict() == pytest.approx({("and", (0, 1)): 1})
    assert result.masks < 330


class Slow:
    """A game's function, with a clock that only it advances."""

    def __init__(self, monkeypatch, interrupts_after=np.inf):
        self.rows = 0
        self.interrupts_after = interrupts_after
        monkeypatch.setattr(interruption.time, "monotonic", lambda: self.rows / 100)

    def __call__(self, masks):
        if self.rows > self.interrupts_after:
            self.interrupts_after = np.inf
            raise KeyboardInterrupt
        self.rows += len(masks)
        wiggle = np.sin(masks @ np.arange(masks.shape[1]) * 7.0)
        return planted_scores({("and", (0, 1)): 6, ("and", (2,)): -2}, masks) + wiggle / 3


@pytest.mark.parametrize("n", [12, 30])
@pytest.mark.parametrize("seconds", [2, 6])
def test_seconds_caps_the_time(n, seconds, monkeypatch):
    score = Slow(monkeypatch)
    result = ip.explain(ip.Game(score, n), ip.Concise(seconds=seconds))
    assert 0.5 * seconds < score.rows / 100 <= 1.05 * seconds
    assert result.notes[0].startswith("Out of time")
    assert result.terms.indices[0] == (0, 1)
    assert result.fidelity > 0.9


def test_enough_seconds_change_nothing_on_a_table(monkeypatch):
    results = [ip.explain(ip.Game(Slow(monkeypatch), 8), ip.Concise(seconds=seconds)) for seconds in (100, None)]
    assert results[0].listed == results[1].listed
    assert not results[0].notes


def test_ctrl_c_gives_the_best_result_so_far_and_keeps_the_scores(monkeypatch):
    score = Slow(monkeypatch, interrupts_after=900)
    game = ip.Game(score, 30)
    with pytest.raises(ip.Interrupted) as caught:
        ip.explain(game, ip.Concise(budget=6000))
    so_far = caught.value.result
    assert so_far.notes[0].startswith("Interrupted")
    assert so_far.terms.indices[0] == (0, 1)
    assert so_far.method == "Concise"
    ip.explain(game, ip.Concise(budget=6000))
    assert score.rows <= 6000
