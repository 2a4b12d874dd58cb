"""Scoring masks through an adapter, against the bare model on ready-made batches of the same inputs. Processor time."""

import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import interplay as ip
from benchmarks.data import DISTILBERT, RESNET, adult, photo
from benchmarks.measuring import processor_seconds, share
from experiments import tables
from interplay.core.subsets import all_masks


def _compare(what: str, bare, make_game):
    """`make_game` takes the function to explain. The bare model gets the batches that a first game gave it."""
    batches = []
    game = make_game(lambda rows: batches.append(rows) or bare(rows))
    masks = all_masks(len(game.players))
    batches.clear()
    game(masks)
    games = [make_game(bare) for _ in range(3)]
    pairs = [
        (processor_seconds(partial(game, masks), 1), processor_seconds(lambda: [bare(rows) for rows in batches], 1))
        for game in games
    ]
    return share(what, *np.min(pairs, 0))


def _against_loop(what: str, make_game, loop, n_masks: int):
    """Processor time for the same masks, the best of three. `loop` must give the same scores."""
    times = []
    for game in [make_game() for _ in range(3)]:
        masks = np.random.default_rng(0).random((n_masks, len(game.players))) < 0.5
        start = time.process_time()
        scores = game(masks)
        middle = time.process_time()
        with torch.no_grad():
            expected = loop(torch.tensor(masks))
        times.append((middle - start, time.process_time() - middle))
        np.testing.assert_allclose(scores, expected, atol=1e-3)
    return share(what, *np.min(times, 0))


class _Forecaster(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = torch.nn.GRU(4, 32, batch_first=True)
        self.head = torch.nn.Linear(32, 1)

    def forward(self, windows):
        return self.head(self.gru(windows)[0][:, -1])


def series_row():
    torch.manual_seed(0)
    model = _Forecaster().eval()
    window, others = torch.randn(24, 4), torch.randn(32, 24, 4)

    def loop(masks):
        batches = (torch.where(part.view(-1, 1, 4, 24).mT, window, others) for part in masks.split(32))
        return torch.cat([model(batch.flatten(0, 1)).view(-1, 32).mean(1) for batch in batches])

    make_game = partial(ip.series, model, window, others, players="cells")
    return _against_loop("series, a GRU", make_game, loop, 1024)


def units_rows():
    classifier = transformers.pipeline("text-classification", DISTILBERT)
    texts = ["not bad at all", "a dull , lifeless film", "never boring", "it is not good"]
    encoded = classifier.tokenizer(texts, padding=True, return_tensors="pt")

    def loop(layers, masks):
        scores = []
        for part in masks.split(32):
            gates = part.view(len(part), len(layers), 12).repeat_interleave(64, 2).repeat_interleave(len(texts), 0)
            with ExitStack() as hooks:
                for layer, gate in zip(layers, gates.unbind(1), strict=True):
                    projection = classifier.model.distilbert.transformer.layer[layer].attention.out_lin
                    hook = projection.register_forward_pre_hook(lambda _, args, gate=gate: args[0] * gate[:, None])
                    hooks.enter_context(hook)
                logits = classifier.model(**{name: each.repeat(len(part), 1) for name, each in encoded.items()}).logits
            scores.append((logits[:, 1] - logits[:, 0]).view(len(part), -1).mean(1))
        return torch.cat(scores)

    for layers in range(6), (4, 5):
        make_game = partial(ip.units, classifier, texts, layers, target="POSITIVE", ablation="zero")
        yield _against_loop(f"units, DistilBERT's last {12 * len(layers)} heads", make_game, partial(loop, layers), 64)


def table_rows(data: Path):
    rows, labels = adult(data)
    encoder = make_column_transformer(
        (OrdinalEncoder(), make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    pipeline = make_pipeline(encoder, HistGradientBoostingClassifier(random_state=0)).fit(rows, labels)
    yield _compare(
        "tabular, a pipeline on raw Adult",
        lambda frame: pipeline.predict_proba(frame),  # as a function, so that it is not scored from its leaves
        lambda f: ip.tabular(f, rows.iloc[9], rows, imputer=ip.Marginal(500)),
    )

    split = tables.load("tv", data)
    network = torch.no_grad()(tables.perceptron(split, epochs=1).forward)
    train, test = (torch.tensor(part, dtype=torch.float32) for part in (split.train, split.test))
    yield _compare(
        "tabular, MLP-5",
        network,
        lambda f: ip.tabular(f, test[0], train, imputer=ip.Marginal(2500), batch_size=8192),
    )


def text_row():
    classifier = transformers.pipeline("text-classification", DISTILBERT)
    sentence = "a quiet film that never quite finds its heart"
    ids = torch.tensor(classifier.tokenizer(sentence)["input_ids"])
    kept = torch.tensor(np.pad(all_masks(len(ids) - 2), ((0, 0), (1, 1)), constant_values=True))
    assert len(ids) == 11  # one token a word
    batches = torch.where(kept, ids, classifier.tokenizer.mask_token_id).split(128)
    with torch.no_grad():
        bare = processor_seconds(lambda: [classifier.model(input_ids=batch) for batch in batches], 1)
    game = ip.text(classifier, sentence, precision="float32")
    return share("text, DistilBERT", processor_seconds(partial(game, all_masks(9)), 1), bare)


def image_row(data: Path):
    classifier = transformers.pipeline("image-classification", RESNET)
    make_game = partial(ip.image, classifier, photo(data, "coffee.png"), segments=(2, 3), precision="float32")
    first, second = make_game(), make_game()
    batches = []
    with classifier.model.register_forward_pre_hook(
        lambda model, _, named: batches.append(named["pixel_values"]), with_kwargs=True
    ):
        first(all_masks(6))
    with torch.no_grad():
        bare = processor_seconds(lambda: [classifier.model(batch) for batch in batches], 1)
    return share("image, ResNet-50", processor_seconds(partial(second, all_masks(6)), 1), bare)


def run(data: Path):
    yield from table_rows(data)
    yield text_row()
    yield image_row(data)
    yield series_row()
    yield from units_rows()
