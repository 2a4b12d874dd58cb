"""Language models and images, against plain loops over the same masks."""

from pathlib import Path

import numpy as np
import torch
import transformers
from captum.attr import FeatureAblation, LLMAttribution, TextTokenInput

import interplay as ip
from benchmarks.measuring import faster, seconds, share
from interplay.core.subsets import all_masks

_PROMPT = "She had lived abroad for many years. When the old woman saw the tower over the river she"


def _completion(name: str):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ids = torch.tensor(tokenizer(_PROMPT)["input_ids"])
    kept = torch.tensor(np.pad(all_masks(10), ((0, 0), (len(ids) - 10, 0)), constant_values=True))

    def ours():
        game = ip.completion(model, _PROMPT, tokenizer=tokenizer, players=range(8, 18), target=" smiled")
        assert game.players == tuple(tokenizer.decode(token).strip() for token in ids[-10:])
        game(all_masks(10))

    @torch.no_grad()
    def loop():
        for length in kept.sum(1).unique():
            same = kept[kept.sum(1) == length]
            for batch in ids.expand_as(same)[same].reshape(len(same), -1).split(128):
                model(input_ids=batch, logits_to_keep=1, use_cache=False).logits[:, -1].log_softmax(1)

    time = seconds(ours, 2)
    yield faster(f"All masks of a prompt's last 10 words of 18, {name}, against a batched loop", time, seconds(loop, 1))
    captum = LLMAttribution(FeatureAblation(model), tokenizer)
    theirs = seconds(lambda: captum.attribute(TextTokenInput(_PROMPT, tokenizer), target=" smiled"), 2) / (len(ids) + 1)
    yield faster("The same for one mask, against Captum's LLMAttribution", time / 1024, theirs)


def run(data: Path):
    yield from _completion("distilbert/distilgpt2")
    classifier = transformers.pipeline("image-classification", "microsoft/resnet-50")
    games, batches = [ip.image(classifier, data / "photos/coffee.png", segments=(2, 3)) for _ in range(3)], []
    hook = classifier.model.register_forward_pre_hook(
        lambda model, _, named: batches.append(named["pixel_values"]), with_kwargs=True
    )
    games.pop()(all_masks(6))
    hook.remove()
    with torch.no_grad():
        bare = seconds(lambda: [classifier.model(batch) for batch in batches], 2)
    yield share("image, ResNet-50", seconds(lambda: games.pop()(all_masks(6)), 2), bare)
