"""Sigmoids are explained as they are, and logits stay logits wherever they lie."""

import numpy as np
import pytest
import torch
from scipy.special import expit
from torch import nn

import interplay as ip
from tests.zoo.test_texts import TEXT, tiny

PICTURE = np.random.default_rng(0).random((8, 8, 3), dtype=np.float32)
BATCH = torch.tensor(PICTURE).permute(2, 0, 1)[None]


class Ending(nn.Module):
    def __init__(self, inner, end):
        super().__init__()
        self.inner, self.end = inner, end

    def forward(self, input_ids):
        outputs = self.inner(input_ids)
        return self.end(getattr(outputs, "logits", outputs))


def network(bias):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Sigmoid(), nn.Flatten(), nn.Linear(192, len(bias))).requires_grad_(False)
    model[2].weight *= 0.01
    model[2].bias.copy_(torch.tensor(bias))
    return model


@pytest.mark.parametrize("bias", [[1.0, 2, -1], [-4.0, 4.3]])
@pytest.mark.parametrize(
    "end", [torch.sigmoid, lambda z: 1 / (1 + torch.exp(-z)), lambda z: torch.stack([z.sigmoid()] * 2).mean(0)]
)
def test_a_modules_sigmoids_are_explained_as_they_are(end, bias):
    model = Ending(network(bias), end)
    game = ip.image(model, PICTURE, segments=1)
    assert game([1]) == pytest.approx(model(BATCH).max().item())
    assert game.facts.probability is None


@pytest.mark.parametrize("deploy", [lambda model: model, torch.jit.script])
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_logits_between_0_and_1_stay_logits(deploy):
    model = network([0.2, 0.5])[1:]
    assert ip.image(deploy(model), PICTURE, segments=1)([1]) == pytest.approx(model(BATCH).diff().item(), abs=1e-6)


def test_a_sigmoid_before_the_last_layer_does_not_count():
    model = network([0.2, 0.5])
    assert ip.image(model, PICTURE, segments=1)([1]) == pytest.approx(model(BATCH).diff().item(), abs=1e-6)


def test_a_function_is_probed():
    def logits(texts):
        return np.array([[0.2, 0.5 + 2 * (len(text.split()) in (1, 2, 3))] for text in texts])

    assert ip.text(logits, "a b c d").prediction() == pytest.approx(0.3)
    assert ip.text(lambda texts: expit(logits(texts)), "a b c d").prediction() == pytest.approx(expit(0.5))
    assert ip.image(lambda batch: expit(batch[:, 0, 0]), PICTURE, segments=1)([1]) == pytest.approx(
        expit(PICTURE[0, 0].max())
    )


@pytest.mark.parametrize("end", [nn.Identity(), nn.Sigmoid()])
def test_a_module_around_a_multi_label_model(end, wordpiece):
    inner = tiny("bert", num_labels=3, problem_type="multi_label_classification")
    logit = inner(wordpiece(TEXT, return_tensors="pt").input_ids).logits.max()
    game = ip.text(Ending(inner, end), {"text": TEXT}, tokenizer=wordpiece)
    assert game.prediction() == pytest.approx(end(logit).item(), abs=1e-5)
    assert game.facts.probability in (None, pytest.approx(logit.sigmoid().item(), abs=1e-5))


def test_a_pair_in_a_pipelines_form():
    game = ip.text(lambda pairs: [len(second) for _, second in pairs], {"text_pair": "bad", "text": "so"})
    assert (game.players, game.prediction()) == (("so", "bad"), 3)
