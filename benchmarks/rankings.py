"""How well the default's totals rank the players, against shap's and Captum's defaults, on texts and photos.

Every side explains the lead of the predicted class's logit over the mean of the others. The peers' values for tokens
and pixels are summed within each player, and all rankings are then scored on the same game in float32.
"""

import io
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shap
import torch
import transformers
from captum.attr import IntegratedGradients, KernelShap
from PIL import Image

import interplay as ip
from benchmarks.data import DISTILBERT, RESNET, count_words, photo, reviews
from benchmarks.measuring import timed

HEADINGS = ("Inputs", "Ranking", "Deletion area (low is good)", "Insertion area (high is good)", "Seconds an input")
_N_SENTENCES = 12
_PHOTOS = ("chelsea.png", "rocket.jpg")


class Case(NamedTuple):
    """One input: a maker of its game, and for each peer that needs the model itself, a maker of the players' values."""

    game: Callable[..., ip.Game]
    peers: dict[str, Callable[[], np.ndarray]]


def _margin(logits: torch.Tensor, target: int) -> torch.Tensor:
    return logits[:, target] - (logits.sum(1) - logits[:, target]) / (logits.shape[1] - 1)


def _sentence(model, tokenizer, text: str) -> Case:
    encoded = tokenizer(text, return_tensors="pt", return_offsets_mapping=True)
    target = int(model(encoded.input_ids).logits.argmax())
    starts, ends = encoded.offset_mapping[0].numpy().T
    spans = ip.text(model, text, tokenizer=tokenizer).facts.spans
    tokens_of_players = np.array([(starts < span.end) & (ends > span.start) for span in spans])

    @torch.no_grad()
    def score(texts):
        return _margin(model(**tokenizer(list(texts), return_tensors="pt", padding=True)).logits, target).numpy()

    def partition():
        explainer = shap.PartitionExplainer(score, shap.maskers.Text(tokenizer))
        return tokens_of_players @ explainer([text], silent=True).values[0]

    def gradients():
        embed = model.get_input_embeddings()
        masked = encoded.input_ids.masked_fill(torch.tensor(tokens_of_players.any(0)), tokenizer.mask_token_id)
        method = IntegratedGradients(lambda embeddings: _margin(model(inputs_embeds=embeddings).logits, target))
        values = method.attribute(embed(encoded.input_ids), embed(masked))
        return tokens_of_players @ values[0].sum(1).detach().numpy()

    peers = {"PartitionExplainer": partition, "IntegratedGradients": gradients}
    return Case(lambda **options: ip.text(model, text, tokenizer=tokenizer, **options), peers)


def _photo(model, processor, path: Path) -> Case:
    pixels = processor(Image.open(path).convert("RGB"), return_tensors="pt").pixel_values
    target = int(model(pixels).logits.argmax())
    mean_colour = pixels.mean((2, 3), keepdim=True).expand_as(pixels)
    segments = Image.open(io.BytesIO(ip.image(model, path, processor=processor).facts.segments))
    assert segments.size == pixels.shape[2:]

    def by_region(values):
        return np.bincount(np.ravel(segments), np.ravel(values))[1:]

    @torch.no_grad()
    def score(pictures):
        return _margin(model(torch.tensor(pictures, dtype=torch.float32).permute(0, 3, 1, 2)).logits, target).numpy()

    def partition():
        masker = shap.maskers.Image(mean_colour[0].permute(1, 2, 0).numpy())
        found = shap.PartitionExplainer(score, masker)(pixels.permute(0, 2, 3, 1).numpy(), silent=True)
        return by_region(found.values[0].sum(2))

    def gradients():
        method = IntegratedGradients(lambda batch: _margin(model(batch).logits, target))
        return by_region(method.attribute(pixels, mean_colour, internal_batch_size=10)[0].sum(0).detach())

    peers = {"PartitionExplainer": partition, "IntegratedGradients": gradients}
    return Case(lambda **options: ip.image(model, path, processor=processor, **options), peers)


def _kernel_shap(game: ip.Game) -> np.ndarray:
    torch.manual_seed(0)
    method = KernelShap(lambda masks: torch.tensor(game(masks.numpy() > 0.5)))
    return method.attribute(torch.ones(1, len(game.players)))[0].numpy()


def _measure(case: Case):
    """For each side: its name, its two areas and its processor seconds."""
    judge = case.game(precision="float32")
    unused = case.game(precision="float32")
    sides = {
        "interplay": lambda: ip.explain(case.game()).player_totals(),
        "KernelShap": lambda: _kernel_shap(unused),
        **case.peers,
    }
    for name, values_of_players in sides.items():
        seconds, values = timed(values_of_players)
        curves = ip.faithfulness(judge, np.argsort(-values).tolist())
        yield name, (curves.deletion_area, curves.insertion_area, seconds)


def _rows(inputs: str, cases: Iterable[Case]):
    figures = defaultdict(list)
    for case in cases:
        for name, measured in _measure(case):
            figures[name].append(measured)
    for name, measured in figures.items():
        deletion, insertion, seconds = np.mean(measured, axis=0)
        yield inputs, name, f"{deletion:.2f}", f"{insertion:.2f}", f"{seconds:.1f}"


def run(data: Path):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(DISTILBERT)
    tokenizer = transformers.AutoTokenizer.from_pretrained(DISTILBERT)
    sentences = reviews(data)[750:]
    sentences = sentences[count_words(sentences).between(10, 25)][:_N_SENTENCES]
    yield from _rows(f"{_N_SENTENCES} sentences, DistilBERT", (_sentence(model, tokenizer, text) for text in sentences))

    model = transformers.AutoModelForImageClassification.from_pretrained(RESNET)
    processor = transformers.AutoImageProcessor.from_pretrained(RESNET)
    photos = (_photo(model, processor, photo(data, name)) for name in _PHOTOS)
    yield from _rows(f"{len(_PHOTOS)} photos, ResNet-50", photos)
