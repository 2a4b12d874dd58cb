import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support import DISTILBERT, from_hub

settings.register_profile(
    "quick", derandomize=True, max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def distilbert():
    import transformers

    return from_hub(transformers.pipeline, "text-classification", DISTILBERT)


@pytest.fixture(scope="session")
def wordpiece():
    import transformers

    words = "[PAD] [UNK] [CLS] [SEP] [MASK] the film is not bad good un ##believ ##able cafe , ! .".split()  # noqa: SIM905
    return transformers.BertTokenizer(vocab={word: place for place, word in enumerate(words)}, model_max_length=32)


@pytest.fixture(scope="session")
def tiny_bert(wordpiece):
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(
        vocab_size=len(wordpiece), initializer_range=0.5, id2label={0: "sad", 1: "glad"}, **sizes
    )
    return transformers.BertForSequenceClassification(config).eval()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot is not None:
        pyplot.close("all")
