"""What a language model's copy in bfloat16 needs to be accurate and quick. The user's own model is never changed."""

import threading
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from interplay._utils.types import Model
from interplay.backends import devices, huggingface

MATMUL_ATTENTION = "interplay_sdpa"

# Attention scores up to this size lie on a grid of 1/8 or finer in bfloat16.
_MAX_SCORE = 32
# Narrower rows keep the fused kernel. The trial of trees has such rows, and needs a kernel that no token can switch.
_MIN_WIDTH = 5
# The scores that one thread works on at once. They fit its cache.
_SCORES_PER_THREAD = 1 << 18
# Arguments that change the formula of attention, and are left to the library.
_OTHER_TERMS = ("position_bias", "softcap", "s_aux")

_adapting = threading.Lock()


def adapt_copy(copy: Model, original: Model) -> None:
    """Give the copy the original's last projection, and on a processor a quicker attention.

    Logits in bfloat16 would lie on a grid of 1/8, or of 1/2 in GPT-2. The projection's weights are shared, not copied.
    """
    inner = huggingface.unwrap(copy)
    own_head = huggingface.unwrap(original).get_output_embeddings()
    with _adapting:
        head = inner.get_output_embeddings()
        if head is not None and next(head.parameters()).dtype == torch.bfloat16:
            precise = devices.copy_with(own_head, {}).eval()
            precise.register_forward_pre_hook(_in_float32)
            name = next(name for name, part in inner.named_modules() if part is head)
            inner.set_submodule(name, precise)
        config = inner.config.get_text_config()
        takes_any_kernel = getattr(inner, "_supports_attention_backend", False)
        if takes_any_kernel and config._attn_implementation == "sdpa" and inner.device.type == "cpu":
            config._attn_implementation = MATMUL_ATTENTION


def _in_float32(module: Model, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    return tuple(each.float() for each in inputs)


def _attention(
    module: Model,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """On a processor the fused kernel gains nothing from bfloat16, so a tree's rows take matrix products instead."""
    is_usual = query.dtype == torch.bfloat16 and all(options.get(name) is None for name in _OTHER_TERMS)
    if is_usual and query.shape[2] >= _MIN_WIDTH and attention_mask is not None and attention_mask.is_floating_point():
        scaling = options.get("scaling") or query.shape[-1] ** -0.5
        attended = _by_products(query * scaling, key, value, attention_mask)
        if attended is not None:
            return attended, None
    return sdpa_attention_forward(module, query, key, value, attention_mask, **options)


def _by_products(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor
) -> torch.Tensor | None:
    """Attention in shape (rows, width, heads, any), or None if its scores are too large to be rounded."""
    n_rows, n_heads, width, size = query.shape
    n_at_once = max(_SCORES_PER_THREAD * torch.get_num_threads() // (n_heads * width * key.shape[2]), 1)
    grouped = query.reshape(n_rows, key.shape[1], -1, size)  # The heads that share their keys are one matrix.
    attended = value.new_empty(n_rows, width, n_heads, value.shape[-1])
    for start in range(0, n_rows, n_at_once):
        rows = slice(start, start + n_at_once)
        weights = grouped[rows] @ key[rows].mT
        # Scores of a bounded size need no shift by their largest. The sum tells that size.
        weights.view(len(weights), n_heads, width, -1).add_(mask[rows]).exp_()
        sums = weights.sum(-1, keepdim=True)
        if not sums.log().abs().max() <= _MAX_SCORE:
            return None
        attended[rows] = (weights @ value[rows]).div_(sums).view(len(weights), n_heads, width, -1).transpose(1, 2)
    return attended


# On import, so that a copy that was pickled finds them too.
AttentionInterface.register(MATMUL_ATTENTION, _attention)
AttentionMaskInterface.register(MATMUL_ATTENTION, sdpa_mask)
