import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers

import interplay as ip
from interplay.adapters.text import bfloat16_decoder, prefixes, tree_runner
from interplay.adapters.text.language_model import LanguageModel
from interplay.adapters.text.network import Network
from interplay.adapters.text.readings import Continuations
from interplay.adapters.text.sequences import Sequences
from interplay.adapters.text.tree_pass import TreePass
from interplay.adapters.text.tree_runner import Branches, TreeRunner
from interplay.core.subsets import all_masks
from tests.zoo.test_language_models import CONTEXT, PLAYERS, SHARED, TARGET, TOKENIZER, tiny

MASKS = all_masks(6)


def llama(**options):
    return tiny("llama", **{"max_position_embeddings": 2048, "num_key_value_heads": 2} | options)


def game_of(model, repeats=1, **options):
    prompt = " ".join([*[CONTEXT] * repeats, PLAYERS])
    return ip.completion(model, prompt, tokenizer=TOKENIZER, players=PLAYERS.split(), **{"target": TARGET} | options)


def count_positions(module):
    """A list that gets the number of positions in each call of a module."""
    counts = []
    module.register_forward_hook(lambda module, inputs, output: counts.append(output.shape[:-1].numel()))
    return counts


def random_prompts(seed):
    rng = np.random.default_rng(seed)
    return [[7] * (seed % 3) + rng.integers(4, 7, rng.integers(1, 7)).tolist() for _ in range(rng.integers(1, 40))]


@pytest.mark.parametrize("seed", range(6))
def test_a_tree_has_each_prefix_once(seed):
    prompts = random_prompts(seed)
    tree = prefixes.build_tree(Sequences.of(prompts))
    assert len(tree.ids) == len({tuple(prompt[: end + 1]) for prompt in prompts for end in range(len(prompt))})
    for prompt, path in zip(prompts, tree.paths, strict=True):
        last = path[len(prompt) - 1]
        assert tree.ids[: last + 1][tree.subtree_ends[: last + 1] > last].tolist() == prompt


@pytest.mark.parametrize(("pass_size", "width", "max_positions"), [(1, 1, 99), (7, 3, 99), (50, 4, 2), (768, 48, 99)])
def test_any_cut_of_the_tree_gives_the_same_numbers(monkeypatch, pass_size, width, max_positions):
    monkeypatch.setattr(tree_runner, "_MIN_WIDTH", width)
    monkeypatch.setattr(tree_runner, "_WIDTH_PER_ROOT", 0)
    model = llama()
    language_model = LanguageModel(Network(model), TOKENIZER)
    language_model.max_positions = max_positions
    runner = TreeRunner.if_possible(language_model, pass_size)
    targets = Continuations([[5, 6, 4], [6]])
    for seed in 2, 5, 1, 3:
        prompts = random_prompts(seed)[:12]
        found = runner.read(Branches.of(Sequences.of(prompts), targets.readings()), targets.readings(), None)
        for target, by_prompt in zip(targets.ids, targets.log_probabilities(found), strict=True):
            for prompt, row in zip(prompts, by_prompt, strict=True):
                logits = model(torch.tensor([prompt + target[:-1]])).logits[0, -len(target) :].detach()
                np.testing.assert_allclose(row, logits.log_softmax(1)[range(len(target)), target], atol=1e-4)


def test_context_is_computed_once_for_all_batches():
    model = llama()
    game = game_of(model, repeats=80, target=None)
    expected = game_of(model, repeats=80, target=None, share_prefixes=False)
    assert game.facts.target == expected.facts.target
    for each, plain in (game, expected), (game.perturbed(0), expected.perturbed(0)):
        each(MASKS[::2])
        counts = count_positions(model.model.embed_tokens)
        scores = each(MASKS[1:17:2])
        assert sum(counts) < 100
        np.testing.assert_allclose(scores, plain(MASKS[1:17:2]), atol=1e-3)
    counts.clear()
    game(MASKS[17:33:2])
    assert sum(counts) < 100
    assert game.facts.route == SHARED


def test_setting_up_runs_a_long_prompt_twice():
    model = llama()
    counts = count_positions(model.model.embed_tokens)
    game_of(model, repeats=80, target=None)
    assert sum(counts) < 2.1 * 80 * len(CONTEXT.split())


def test_a_next_word_that_sharing_gets_wrong_is_not_used():
    model = tiny("roberta", is_decoder=True)
    games = [game_of(model, target=None, share_prefixes=share) for share in (True, False)]
    assert games[0].facts.target == games[1].facts.target


def test_a_model_that_draws_at_random_is_refused():
    with pytest.raises(ValueError, match="differ by"):
        game_of(llama(), target=None, score=lambda logits: logits[:, 5] + torch.rand(len(logits)))


def test_the_last_steps_are_taken_only_where_logits_are_read():
    model = llama()
    game = game_of(model, target="very")
    game(MASKS[:32])
    counts = [count_positions(part) for part in (model.model.layers[-1].mlp.up_proj, model.lm_head)]
    game(MASKS[32:40])
    assert counts == [[8], [8]]


def test_a_last_block_that_an_earlier_layer_shares_is_not_skipped():
    model = llama()
    model.model.layers[1].mlp = model.model.layers[0].mlp
    game = game_of(model)
    np.testing.assert_allclose(game(MASKS), game_of(model, share_prefixes=False)(MASKS), atol=1e-4)
    assert game.facts.route == SHARED


def test_passes_shrink_when_memory_runs_out():
    model = llama()

    def run_out(module, inputs):
        if len(inputs[0]) > 1 and inputs[0].shape[:2].numel() > 60:
            raise RuntimeError("CUDA out of memory")

    expected = game_of(model, share_prefixes=False)(MASKS)
    model.model.layers[1].register_forward_pre_hook(run_out)
    game = game_of(model)
    np.testing.assert_allclose(game(MASKS), expected, atol=1e-4)
    assert game.facts.route == SHARED


def test_only_recent_games_keep_their_keys():
    model = llama()
    games = [game_of(model) for _ in range(6)]
    assert [bool(game._evaluator.adapter.text_model._trees._trunks) for game in games] == [False] * 2 + [True] * 4


def test_a_batch_waits_for_the_device_only_at_its_end(monkeypatch):
    """A tensor on the meta device has no values, so whatever would wait for one raises."""
    language_model = LanguageModel(Network(llama().to("meta")), TOKENIZER)
    language_model.network.device = torch.device("meta")
    runner = TreeRunner(language_model, TreePass(language_model, skips_last_mlp=True), 1.0, max_tokens=16)
    monkeypatch.setattr("interplay.adapters.text.readings.as_real_array", lambda numbers: numbers)
    readings = Continuations([[5, 6]]).readings()
    prompts = Sequences.of(random_prompts(2))
    numbers = runner.read(Branches.of(prompts, readings), readings, torch.zeros(20, 32, device="meta"))
    assert numbers.is_meta
    assert numbers.shape == (len(prompts), 2)


def test_threads_share_a_model_and_leave_it_as_it_was():
    model = llama()
    before = {name: weights.clone() for name, weights in model.state_dict().items()}

    def scores(job):
        return game_of(model, repeats=job, precision="bfloat16" if job % 2 else "float32").perturbed(0)(MASKS)

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(scores, range(1, 5))), list(map(scores, range(1, 5))))
    assert model.config._attn_implementation == "sdpa"
    assert not any(part._forward_hooks or part._forward_pre_hooks for part in model.modules())
    assert all(torch.equal(weights, before[name]) for name, weights in model.state_dict().items())


def test_logits_stay_in_float32():
    model = llama(tie_word_embeddings=True)
    seen = []
    game = game_of(model, target=None, precision="bfloat16", score=lambda logits: seen.append(logits) or logits[:, 5])
    seen.clear()
    game(MASKS[1:-1])
    assert all((logits != logits.bfloat16().float()).any() for logits in seen)
    assert (game.facts.precision, game.facts.device) == ("bfloat16", "cpu")


def test_the_default_method_takes_bfloat16_where_it_pays(monkeypatch):
    monkeypatch.setattr("interplay.backends.bfloat16.is_fast_at_bfloat16", lambda device: True)
    monkeypatch.setattr("interplay.backends.bfloat16._MIN_WEIGHTS", 0)
    game = game_of(llama())
    quick, error = game.quickened(1000)
    assert (quick.facts.precision, quick.facts.route) == ("bfloat16", SHARED)
    assert 0 < error < 0.1 * game(MASKS).std()
    assert quick.prediction() == game.prediction()
    np.testing.assert_allclose(pickle.loads(pickle.dumps(quick))(MASKS), game(MASKS), atol=0.1 * np.ptp(game(MASKS)))
    assert game_of(llama(), precision="float32").quickened(1000)[1] == 0
    assert game_of(llama(), repeats=80).quickened(64)[1] == 0


@pytest.mark.parametrize("size", [1, 30])
def test_attention_by_products_is_the_librarys(size):
    torch.manual_seed(0)
    query, key, value = (torch.randn(3, heads, length, 8).bfloat16() for heads, length in ((4, 5), (2, 9), (2, 9)))
    mask = torch.zeros(3, 1, 5, 9).bfloat16()
    mask[..., 1:].masked_fill_(torch.rand(3, 1, 5, 8) < 0.5, torch.finfo(torch.bfloat16).min)
    module = torch.nn.Module()
    module.num_key_value_groups = 2
    found, expected = (
        transformers.AttentionInterface()[name](module, query * size, key, value, mask, scaling=0.5)[0]
        for name in (bfloat16_decoder.MATMUL_ATTENTION, "sdpa")
    )
    torch.testing.assert_close(found, expected, atol=0.04 if size == 1 else 0, rtol=0)


@pytest.mark.parametrize("option", [{"device": "cuda:99"}, {"precision": "half"}])
def test_a_device_or_precision_that_cannot_be_had_is_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        game_of(llama(), **option)
