import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from torch import nn

import interplay as ip

TEXTS = ["the film is good", "not bad", "the cafe is not good , bad film !"]
SIZES = {
    "vocab_size": 20,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.3,
}


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def without(game, *names):
    return game([name not in names for name in game.players])[0]


def random_masks(game, count=12):
    return np.random.default_rng(0).random((count, len(game.players))) < 0.6


class Encoder(nn.Module):
    def __init__(self, batch_first=True):
        super().__init__()
        self.batch_first = batch_first
        layer = nn.TransformerEncoderLayer(8, 4, 16, batch_first=batch_first)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=batch_first)
        self.head = nn.Linear(8, 1)

    def forward(self, x, padding=None):
        encoded = self.encoder(x if self.batch_first else x.transpose(0, 1), src_key_padding_mask=padding)
        return self.head(encoded[:, 0] if self.batch_first else encoded[0])


class Redundant(nn.Module):
    """Heads 1 and 3 both copy the signal, and either alone saturates the output. Head 0 adds a little."""

    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(4, 4, batch_first=True)
        with torch.no_grad():
            self.attention.in_proj_weight.zero_()
            self.attention.in_proj_weight[[8, 9, 11], 0] = 1
            self.attention.out_proj.weight.copy_(torch.tensor([[0, 1.0, 0, 1], [1, 0, 0, 0], [0] * 4, [0] * 4]))

    def forward(self, x):
        mixed = self.attention(x, x, x)[0][:, 0]
        return torch.stack([0 * mixed[:, 0], 4 * torch.tanh(5 * mixed[:, 0]) + 0.5 * mixed[:, 1]], dim=1)


@pytest.mark.parametrize("ablation", ["mean", "zero"])
def test_two_heads_planted_as_redundant_come_back_as_an_or(ablation):
    half = 1 + 0.1 * torch.randn(8, 5, 4)
    terms = ip.explain(ip.units(Redundant(), torch.cat([half, -half]), ablation=ablation)).terms
    assert (terms.kind[0], terms.players[0]) == ("or", ("layer 0 head 1", "layer 0 head 3"))
    assert terms.effect[0] == pytest.approx(4, abs=0.05)


@pytest.mark.parametrize("batch_first", [True, False])
def test_a_head_of_a_transformer_encoder_is_removed_as_by_hand(batch_first):
    model = Encoder(batch_first).eval()
    inputs = torch.randn(3, 5, 8), torch.arange(5) >= torch.tensor([[5], [3], [4]])
    game = ip.units(model, inputs, ablation="zero")
    assert game.facts.route is None
    assert game.prediction() == pytest.approx(model(*inputs).mean().item(), abs=1e-5)
    scores = game([[name != removed for name in game.players] for removed in game.players])
    model.encoder.layers[1].self_attn.out_proj.weight.data[:, 4:6] = 0
    assert scores[game.players.index("layer 1 head 2")] == pytest.approx(model(*inputs).mean().item(), abs=1e-5)


def test_a_head_of_bert_is_replaced_by_its_mean_over_real_tokens(tiny_bert, wordpiece):
    encoded = wordpiece(TEXTS, padding=True, return_tensors="pt")
    projection = tiny_bert.bert.encoder.layer[0].attention.output.dense

    def replace_head(module, args):
        heads = args[0].clone()
        heads[..., 8:] = heads[encoded.attention_mask.bool()].mean(0)[8:]
        return heads

    with projection.register_forward_pre_hook(replace_head):
        logits = tiny_bert(**encoded).logits
    expected = (logits[:, 1] - logits[:, 0]).mean().item()
    for inputs in TEXTS, encoded:
        game = ip.units(tiny_bert, inputs, tokenizer=wordpiece, target="glad")
        assert without(game, "layer 0 head 1") == pytest.approx(expected, abs=1e-5)
    results = ip.explain_each(game)
    assert results["sad"].prediction == pytest.approx(-results["glad"].prediction)
    ip.testing.check_game(lambda: ip.units(tiny_bert, TEXTS, tokenizer=wordpiece))


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_a_language_model_is_scored_on_each_input_s_next_token(family, wordpiece):
    if family == "gpt2":
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**SIZES)).eval()
        of_head = model.transformer.h[1].attn.c_proj.weight.data[4:8]
    else:
        config = transformers.LlamaConfig(**SIZES, num_key_value_heads=2, intermediate_size=16)
        model = transformers.LlamaForCausalLM(config).eval()
        of_head = model.model.layers[1].self_attn.o_proj.weight.data[:, 4:8]

    def by_hand():
        logits = torch.stack([model(torch.tensor([wordpiece(text).input_ids])).logits[0, -1] for text in TEXTS])
        return (logits[:, 10] - logits[:, 9]).mean().item()

    wordpiece = copy.deepcopy(wordpiece)
    wordpiece.model_input_names = ["input_ids", "attention_mask"]
    game = ip.units(model, TEXTS, [1], tokenizer=wordpiece, target=(10, 9), ablation="zero")
    assert game.prediction() == pytest.approx(by_hand(), abs=1e-5)
    scores = game(~np.eye(4, dtype=bool))
    of_head.zero_()
    assert scores[1] == pytest.approx(by_hand(), abs=1e-5)
    assert len(ip.units(model, TEXTS, tokenizer=wordpiece, players="blocks").players) == 2


def convolutions():
    layers = [nn.Conv2d(1, 3, 3), nn.ReLU(inplace=True), nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Dropout()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(16, 3))


def test_a_channel_is_replaced_by_its_mean_over_the_background():
    model = convolutions().eval()
    pictures, others = torch.randn(4, 1, 6, 6), torch.randn(9, 1, 6, 6)
    labels = [0, 2, 1, 2]
    game = ip.units(model, pictures, [model[2]], background=others, target=labels, output="probability", batch_size=3)
    hidden = model[:3](pictures)
    hidden[:, 1] = model[:3](others)[:, 1].mean()
    expected = model[3:](hidden).softmax(1)[range(4), labels].mean().item()
    assert game(~np.eye(4, dtype=bool))[1] == pytest.approx(expected, abs=1e-6)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.branch = nn.Sequential(nn.Linear(4, 4), nn.Tanh())

    def forward(self, x):
        return x + self.branch(x)


def test_a_removed_block_is_skipped():
    model = nn.Sequential(Block(), Block(), nn.Linear(4, 1))
    rows = torch.randn(5, 4)
    expected = model[1:](rows).mean().item()
    blocks = ip.units(model, rows, ["0", "1"], players="blocks", ablation="zero")
    branches = ip.units(model, rows, "*.branch", players="layers", ablation="zero")
    assert without(blocks, "layer 0") == pytest.approx(expected, abs=1e-6)
    assert without(branches, "0.branch") == pytest.approx(expected, abs=1e-6)


def test_masks_share_passes_and_early_layers_run_once():
    model = convolutions()
    sizes = {"early": [], "late": []}
    model[0] = nn.Sequential(model[0])
    model[0][0].register_forward_hook(lambda module, args, output: sizes["early"].append(len(output)))
    model[6].register_forward_hook(lambda module, args, output: sizes["late"].append(len(output)))
    game = ip.units(model, torch.randn(4, 1, 6, 6), "2")
    for seen in sizes.values():
        seen.clear()
    game(~np.eye(4, dtype=bool))
    assert sizes == {"early": [4], "late": [16]}


def test_a_layer_that_interleaves_its_inputs_gets_one_mask_a_pass():
    class Interleaving(nn.Module):
        def __init__(self):
            super().__init__()
            self.hidden = nn.Linear(2, 4)

        def forward(self, x):
            hidden = self.hidden(x.transpose(0, 1).reshape(-1, 2))
            return hidden.view(3, len(x), 4).tanh().sum((0, 2))

    model = Interleaving()
    rows = torch.randn(5, 3, 2)
    game = ip.units(model, rows, "hidden", ablation="zero")
    assert game.facts.route == "one mask in each pass"
    assert game(np.eye(4, dtype=bool)) == pytest.approx(model.hidden(rows).tanh().sum(1).mean(0).tolist(), abs=1e-5)


def test_the_model_is_untouched_during_a_call_after_an_error_and_across_threads():
    model = convolutions()
    pictures = torch.randn(4, 1, 6, 6)
    before = [(set(vars(part)), part.training) for part in model.modules()]
    fails = []

    def score(logits):
        assert not any(part._forward_hooks or part._forward_pre_hooks or not part.training for part in model.modules())
        return logits[:, 0] if not fails else 1 / 0

    games = [ip.units(model, pictures, score=score) for _ in range(6)]
    masks = random_masks(games[0])
    expected = games[0](masks)
    with ThreadPoolExecutor(4) as pool:
        for scores in pool.map(lambda game: np.concatenate([game(mask) for mask in masks]), games[1:5]):
            assert scores == pytest.approx(expected, abs=1e-6)
    fails.append(True)
    with pytest.raises(ZeroDivisionError):
        games[5](masks)
    assert [(set(vars(part)), part.training) for part in model.modules()] == before


def test_bfloat16_stays_close(tiny_bert, wordpiece):
    own, low = (ip.units(tiny_bert, TEXTS, tokenizer=wordpiece, precision=name) for name in ("float32", "bfloat16"))
    masks = [[True, False], [False, True]]
    assert low.facts.precision == "bfloat16"
    assert 0 < np.abs(low(masks) - own(masks)).max() < 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": torch.ones(1, 1, 6, 6)}, "mean over one input"),
        ({"layers": "conv"}, "has no layer 'conv'"),
        ({"layers": "1"}, "players='channels'"),
        ({"layers": "2", "players": "blocks"}, "cannot be skipped"),
        ({"players": "heads"}, "not known where"),
        ({"target": [0, 1]}, "each of the 4 inputs"),
        ({"inputs": ["a text", "another"]}, "need a tokenizer"),
        ({"inputs": torch.ones(10_001, 1)}, "from 1 to 10,000"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ip.units(convolutions(), **{"inputs": torch.randn(4, 1, 6, 6)} | options)


def test_a_model_that_differs_once_its_layers_are_exposed_is_refused():
    class ReadsPadding(Encoder):
        def forward(self, x, padding):
            return self.head(self.encoder(x, src_key_padding_mask=padding).mean(1))

    inputs = torch.randn(3, 5, 8), torch.arange(5) >= torch.tensor([[5], [5], [2]])
    with pytest.raises(ValueError, match="enable_nested_tensor=False"):
        ip.units(ReadsPadding(), inputs)


def test_a_single_probability_is_about_the_second_class():
    model = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 1), nn.Sigmoid())
    rows = 9 * torch.randn(20, 2)
    expected = model[:2](rows).abs().mean().item()
    assert ip.units(model, rows, classes=["no", "yes"]).prediction() == pytest.approx(expected, abs=1e-4)


def test_one_input_without_a_batch_is_refused_with_the_way_out():
    model = torch.nn.Sequential(torch.nn.Linear(4, 5), torch.nn.ReLU(), torch.nn.Linear(5, 3))
    with pytest.raises(ValueError, match=r"takes as one input.*inputs\[None\]"):
        ip.units(model, torch.ones(4))
