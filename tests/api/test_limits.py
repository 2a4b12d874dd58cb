"""Sizes that multiply are refused before the model is paid, and the work below a limit grows only with the job."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import interplay as ip
from interplay.api.limits import check_size, check_target_count
from interplay.core.cache import memory
from interplay.core.readout import SCALES


class Counted:
    """A model of many outputs that counts its rows."""

    def __init__(self, n_inputs, n_outputs):
        self.weights = np.random.default_rng(0).normal(size=(n_inputs, n_outputs))
        self.n_rows = self.largest_batch = 0

    def __call__(self, rows):
        self.n_rows += len(rows)
        self.largest_batch = max(self.largest_batch, len(rows))
        return np.tanh(1.0 * rows) @ self.weights


def table_game(n_columns, n_outputs, n_rows=64, **options):
    model = Counted(n_columns, n_outputs)
    rows = np.random.default_rng(1).normal(size=(n_rows, n_columns))
    game = ip.tabular(model, rows[0] + 1, rows, returns="logits", **options)
    model.n_rows = 0
    return model, game


def test_too_many_targets_are_refused_but_some_of_them_are_not():
    model = Counted(3, 10_001)
    game = ip.Game(model, 3, targets=range(10_001))
    with pytest.raises(ValueError, match=r"10,001 targets, and the limit is 10,000.*targets="):
        ip.explain_each(game)
    with pytest.raises(ValueError, match="10,001 targets"):
        ip.explain_many([game], targets="all")
    assert model.n_rows == 0
    results = ip.explain_each(game, ip.Shapley(), targets=[10_000])
    np.testing.assert_allclose(results[10_000].totals, np.tanh(1) * model.weights[:, -1])


def test_outputs_that_cannot_be_kept_are_refused():
    model, game = table_game(11, 2049)
    with pytest.raises(ValueError, match=r"2,049 outputs for each of 131,072 rows.*budget"):
        ip.explain_each(game, ip.Harsanyi(), reruns=0)
    with pytest.raises(ValueError, match="2,049 outputs"):
        ip.explain(ip.loss(game, 0), ip.Harsanyi(), reruns=0)
    assert model.n_rows == 0
    check_size(game, 1, ip.Harsanyi(), 0, None, "relevant")  # One target keeps only its scores.
    check_size(table_game(11, 2048)[1], 2048, ip.Harsanyi(), 0, None, "relevant")


def test_one_stand_in_keeps_all_outputs_even_for_one_target():
    model, game = table_game(20, 300, n_rows=1)
    with pytest.raises(ValueError, match="300 outputs for each of 1,048,576 rows"):
        ip.explain(game, ip.Harsanyi(), reruns=0)
    assert model.n_rows == 0


def test_a_batch_of_many_outputs_is_small_unless_its_size_was_chosen():
    masks = np.random.default_rng(0).random((20, 8)) < 0.5
    model, game = table_game(8, 8192)
    game(masks)
    assert model.largest_batch == 512
    model, game = table_game(8, 8192, batch_size=600)
    game(masks)
    assert model.largest_batch == 600


def test_an_explained_target_leaves_little_behind():
    def peak(n_targets):
        _, game = table_game(9, 12)
        tracemalloc.start()
        ip.explain_each(game, ip.Harsanyi(), targets=range(n_targets), reruns=0)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(12) < 1.3 * peak(2)


@pytest.mark.parametrize(("returns", "scale"), [(kind, scale) for kind, scales in SCALES.items() for scale in scales])
@pytest.mark.parametrize("width", [2, 5])
@pytest.mark.parametrize("is_normalised", [False, True])
def test_stored_outputs_are_read_to_the_same_bits(returns, scale, width, is_normalised):
    outputs = np.random.default_rng(0).dirichlet(np.ones(width), 40)
    if returns in ("probabilities", "votes"):
        outputs[3] = np.eye(width)[0]
    else:
        outputs = np.log(outputs) + (0 if is_normalised else 3)
    rows = np.array([7, 3, 3, 39, 0])
    readout = ip.readout(outputs, output=scale, returns=returns)
    notes = {}
    for columns in (0,), (1,), (1, 0):
        read = readout.with_columns(*columns)
        np.testing.assert_array_equal(read.of_rows(outputs, rows, notes), read(outputs[rows]))
        weights = read.linear_weights(width)
        if weights is not None:
            np.testing.assert_allclose(outputs @ weights, read(outputs), atol=1e-9)


def test_vectors_beyond_one_segment_are_all_kept(monkeypatch):
    monkeypatch.setattr(memory, "_MAX_SEGMENT_VALUES", 20)
    vectors = np.random.default_rng(0).normal(size=(100, 3))
    keys = np.random.default_rng(1).permutation(100)
    cache = memory.MemoryCache()

    def failing(missing):
        yield from np.split(vectors[keys[missing[:60]]], 20)
        raise KeyboardInterrupt

    def rest(missing):
        assert missing.tolist() == list(range(60, 100))
        return np.split(vectors[keys[missing]], 10)

    with pytest.raises(KeyboardInterrupt):
        cache.get_or_compute(keys, failing)
    np.testing.assert_array_equal(cache.get_or_compute(keys, rest, lambda found: found[:, 1]), vectors[keys, 1])
    np.testing.assert_array_equal(cache.get_or_compute(np.arange(100), None), vectors)


# Answers


def sentences(count):
    return " ".join(f"This is fact {number}." for number in range(count))


def test_many_sentences_of_many_parts_are_refused():
    replies = []
    chat = [ip.Part(f"part {number}", "Some words.") for number in range(512)]
    game = ip.answer(lambda messages: replies.append(1) or sentences(257), chat)
    with pytest.raises(ValueError, match=r"257 sentences.*512 parts the limit is 256.*--whole"):
        ip.explain_each(game)
    assert len(replies) == 1
    check_target_count(game, 256, None)


def test_a_long_answer_is_refused_only_where_replies_are_compared():
    chat = [ip.Part("wiki", "Some words."), "Why?"]
    with pytest.raises(ValueError, match=r"10,004 words, and the limit.*10,000.*score="):
        ip.answer(lambda messages: sentences(2501), chat)
    assert ip.answer(lambda messages: sentences(2501), chat, score=len).prediction() == len(sentences(2501))


# Series


def last_step(windows):
    return windows[:, -1, 0]


def test_too_many_channels_are_refused():
    with pytest.raises(ValueError, match=r"1,048,577 channels, and the limit is 1,048,576.*channels_first"):
        ip.series(last_step, np.broadcast_to(1.0, (2, 2**20 + 1)), imputer="zero")
    with pytest.raises(ValueError, match=r"4,097 channels, and at most 4,096.*groups"):
        ip.series(last_step, np.ones((2, 4097)), imputer="zero")


def test_many_masks_of_a_long_window_are_refused():
    game = ip.series(last_step, np.ones((2**19, 1)), imputer="zero", players=20)
    n_rows = game.n_model_rows
    with pytest.raises(ValueError, match=r"limit is 524,288 for a window of 524,288 values.*fewer players"):
        ip.explain(game, ip.Harsanyi(), reruns=0)
    assert game.n_model_rows == n_rows
    assert ip.explain(game, ip.Harsanyi(), focus=[0, 19]).terms.effect.tolist() == [1]


@pytest.mark.parametrize("as_list", [False, True])
def test_only_the_windows_that_are_kept_are_copied(as_list):
    history = np.random.default_rng(0).integers(100, size=(40_000, 2), dtype=np.int16)
    windows = np.lib.stride_tricks.sliding_window_view(history, 200, axis=0).swapaxes(1, 2)
    background = list(windows) if as_list else windows
    expected = ip.series(last_step, history[:200], history, players=2)([[True, False]])
    tracemalloc.start()
    game = ip.series(last_step, history[:200], background, players=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < windows.size * 8 / 3
    assert game([[True, False]]) == expected


# Sparse rows and units


def test_many_masks_over_a_full_sparse_background_are_refused():
    background = sparse.csr_array(np.ones((4, 20_000)))
    game = ip.tabular(lambda rows: np.tanh(rows.sum(axis=1)), dict.fromkeys(range(19), 2.0), background)
    with pytest.raises(ValueError, match=r"for rows with 20,019 entries.*drop the columns"):
        ip.explain(game, ip.Harsanyi())
    assert game.n_model_rows == 0


def test_the_columns_of_a_sparse_table_take_no_memory():
    rng = np.random.default_rng(0)
    columns = np.sort(rng.random((200, 60)).argsort(axis=1)[:, :24], axis=1) << 32
    rows = sparse.csr_array((rng.random(columns.size), columns.ravel(), np.arange(201) * 24), (200, 2**40))
    row = dict.fromkeys(columns[0].tolist(), 2.0)
    result = ip.explain(ip.tabular(lambda masked: masked.sum(axis=1), row, rows))
    assert result.prediction == pytest.approx(48)
    assert result.fidelity > 0.99


def test_units_refuse_many_activations_and_many_outputs():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    model = torch.nn.Sequential(*(torch.nn.ReLU() for _ in range(20)), torch.nn.Linear(128, 1))
    game = ip.units(model, torch.randn(256, 128), list(map(str, range(20))), players="layers")
    with pytest.raises(ValueError, match=r"256 inputs, on which these layers have 655,360 activations.*fewer inputs"):
        ip.explain(game, ip.Harsanyi())

    wide = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU(), torch.nn.Linear(2, 8193))
    with pytest.raises(ValueError, match=r"8,193 outputs for each of 8,192 inputs.*score="):
        ip.units(wide, torch.randn(8192, 2), returns="values")
