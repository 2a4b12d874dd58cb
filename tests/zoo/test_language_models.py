"""Tiny random causal language models: the scores of masked prompts against the model called by hand."""

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import interplay as ip

SHARED, WHOLE = "shared prefixes", "every prompt run whole"
CONTEXT = "it was a long day at work and so we all went"
PLAYERS = "home by the big red bus"
TARGET = "very late"
MASKS = np.vstack([np.ones(6, bool), np.zeros(6, bool), np.random.default_rng(0).random((22, 6)) < 0.7])

SMALL = {
    "vocab_size": 64,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "intermediate_size": 32,
    "head_dim": 8,
    "max_position_embeddings": 128,
    "initializer_range": 0.2,
    "pad_token_id": 1,
    "bos_token_id": 0,
    "eos_token_id": 2,
}
EXPERTS = {"num_experts": 4, "num_local_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
LINEAR = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 8, "mamba_d_state": 4, "mamba_chunk_size": 8}
DECODER = {"decoder_layers": 2, "decoder_attention_heads": 4, "decoder_ffn_dim": 32, "init_std": 0.2}
# Its frequencies change for a pass of more than 18 tokens, which only some of the masked prompts need.
LONG_ROPE = {
    "original_max_position_embeddings": 18,
    "rope_parameters": {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "factor": 4.0},
}

# The architecture, its options, and the route in float32.
ZOO = [
    ("gpt2", {}, SHARED),
    ("gpt_neox", {}, SHARED),
    ("gptj", {"rotary_dim": 4}, SHARED),
    ("gpt_bigcode", {}, SHARED),
    ("codegen", {"rotary_dim": 4}, SHARED),
    ("opt", {"ffn_dim": 32, "word_embed_proj_dim": 32, "init_std": 0.2}, SHARED),
    ("falcon", {"head_dim": None}, SHARED),
    ("llama", {}, SHARED),
    ("mistral", {}, SHARED),
    ("qwen2", {}, SHARED),
    ("qwen3", {}, SHARED),
    ("phi", {}, SHARED),
    ("phi3", {}, SHARED),
    ("olmo2", {}, SHARED),
    ("stablelm", {}, SHARED),
    ("starcoder2", {}, SHARED),
    ("gemma", {}, SHARED),
    ("gemma3_text", {}, SHARED),
    # Logits that are capped or scaled after the last layer.
    ("gemma2", {"final_logit_softcapping": 2.0}, SHARED),
    ("cohere", {"logit_scale": 0.5}, SHARED),
    ("granite", {"logits_scaling": 0.5}, SHARED),
    # Mixtures of experts.
    ("mixtral", EXPERTS, SHARED),
    ("qwen3_moe", EXPERTS, SHARED),
    ("olmoe", EXPERTS, SHARED),
    # Positions that do not come from the position ids, or not from them alone.
    ("bloom", {}, WHOLE),
    ("mpt", {}, WHOLE),
    ("falcon", {"head_dim": None, "alibi": True}, WHOLE),
    ("bart", DECODER, WHOLE),
    ("roberta", {"is_decoder": True}, WHOLE),
    ("phi3", LONG_ROPE, WHOLE),
    # Windows that are shorter than the prompt.
    ("mistral", {"sliding_window": 16}, WHOLE),
    ("gemma3_text", {"sliding_window": 4}, WHOLE),
    ("gpt_neo", {"attention_types": [[["global", "local"], 1]], "window_size": 8}, WHOLE),
    ("gpt_oss", EXPERTS | {"sliding_window": 8}, WHOLE),
    ("llama4_text", EXPERTS | {"attention_chunk_size": 8, "intermediate_size_mlp": 32}, WHOLE),
    # State-space, recurrent, convolutional and linear-attention layers.
    ("mamba", {}, WHOLE),
    ("mamba2", {"num_heads": 8, "n_groups": 1, "state_size": 4, "chunk_size": 8}, WHOLE),
    ("falcon_mamba", {}, WHOLE),
    ("rwkv", {}, WHOLE),
    ("recurrent_gemma", {"lru_width": 32, "block_types": ["recurrent", "attention"]}, WHOLE),
    ("lfm2", {"layer_types": ["conv", "full_attention"]}, WHOLE),
    ("qwen3_5_text", LINEAR, WHOLE),
    ("jamba", EXPERTS | {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False}, WHOLE),
    ("bamba", MAMBA | {"attn_layer_indices": [1]}, WHOLE),
    ("falcon_h1", MAMBA | {"mamba_d_ssm": 64}, WHOLE),
]


def word_tokenizer():
    words = ["<s>", "<pad>", "</s>", "<unk>", *f"{CONTEXT} {PLAYERS} {TARGET}".split()]
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", unk_token="<unk>")


TOKENIZER = word_tokenizer()


def tiny(architecture, dtype=torch.float32, **options):
    torch.manual_seed(0)
    sizes = {name: value for name, value in (SMALL | options).items() if value is not None}
    config = transformers.AutoConfig.for_model(architecture, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


@torch.no_grad()
def by_hand(model):
    target = TOKENIZER(TARGET, add_special_tokens=False)["input_ids"]
    scores = []
    for mask in MASKS:
        prompt = " ".join([CONTEXT, *np.array(PLAYERS.split())[mask]])
        ids = torch.tensor([TOKENIZER(prompt)["input_ids"] + target[:-1]])
        logits = model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False).logits
        scores.append(logits[0, -len(target) :].float().log_softmax(1)[range(len(target)), target].sum().item())
    return np.array(scores)


def game_of(model, **options):
    prompt = f"{CONTEXT} {PLAYERS}"
    players = PLAYERS.split()
    return ip.completion(
        model, prompt, tokenizer=TOKENIZER, target=TARGET, players=players, output="log-probability", **options
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=["float32", "bfloat16"])
@pytest.mark.parametrize(("architecture", "options", "route"), ZOO, ids=[entry[0] for entry in ZOO])
def test_masked_scores_are_the_models_own(architecture, options, route, dtype):
    model = tiny(architecture, dtype, **options)
    game = game_of(model)
    expected = by_hand(model)
    share = 1e-4 if dtype == torch.float32 else 0.03
    np.testing.assert_allclose(game(MASKS), expected, rtol=0, atol=share * np.ptp(expected))
    assert game.facts.route == route


@pytest.mark.parametrize(("architecture", "options", "route"), ZOO, ids=[entry[0] for entry in ZOO])
def test_a_copy_in_bfloat16_takes_the_same_route(architecture, options, route):
    model = tiny(architecture, **options)
    game = game_of(model, precision="bfloat16")
    expected = by_hand(model)
    scores = game(MASKS)
    np.testing.assert_allclose(scores[:2], expected[:2], rtol=0, atol=1e-4)
    # Rounding may send a token to another expert.
    assert np.median(np.abs(scores - expected)[2:]) < 0.03 * np.ptp(expected) + 0.02
    assert game.facts.route == route


@pytest.mark.parametrize(
    ("name", "options", "route"),
    [
        ("LoraConfig", {"init_lora_weights": False}, SHARED),
        ("PromptTuningConfig", {"num_virtual_tokens": 3}, WHOLE),
        ("PromptEncoderConfig", {"num_virtual_tokens": 3}, WHOLE),
        ("PrefixTuningConfig", {"num_virtual_tokens": 3}, WHOLE),
    ],
)
def test_peft_adapters_are_part_of_the_model(name, options, route):
    peft = pytest.importorskip("peft")
    without_adapter = by_hand(tiny("llama"))
    model = peft.get_peft_model(tiny("llama"), getattr(peft, name)(task_type="CAUSAL_LM", **options)).eval()
    game = game_of(model)
    assert np.abs(by_hand(model) - without_adapter).max() > 0.01
    np.testing.assert_allclose(game(MASKS), by_hand(model), atol=1e-4)
    assert game.facts.route == route
    assert 0 < np.abs(game.perturbed(0)(MASKS) - game(MASKS)).max() < 1


def test_virtual_tokens_count_toward_the_limit():
    peft = pytest.importorskip("peft")
    config = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=8)
    with pytest.raises(ValueError, match="takes at most 16"):
        game_of(peft.get_peft_model(tiny("gpt2", max_position_embeddings=24), config))


def test_a_compiled_model():
    model = tiny("gpt2", num_hidden_layers=1)
    game = game_of(torch.compile(model, backend="eager", dynamic=True))
    np.testing.assert_allclose(game(MASKS), by_hand(model), atol=1e-4)
    np.testing.assert_allclose(game.perturbed(0)(MASKS), game_of(model).perturbed(0)(MASKS), atol=1e-4)


def test_an_offloaded_model(tmp_path):
    accelerate = pytest.importorskip("accelerate")
    game = game_of(accelerate.disk_offload(tiny("llama"), tmp_path, execution_device="cpu"))
    np.testing.assert_allclose(game(MASKS), by_hand(tiny("llama")), atol=1e-4)
    np.testing.assert_allclose(game.perturbed(0)(MASKS), game_of(tiny("llama")).perturbed(0)(MASKS), atol=1e-4)
    assert game.facts.route == SHARED


def test_a_model_that_sees_later_tokens_is_refused():
    with pytest.raises(ValueError, match="not causal"):
        game_of(tiny("bert"))
