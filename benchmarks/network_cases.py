"""Default calls on real networks, in words that release 0.1 understands too.

`python -m benchmarks.network_cases CASE DATA OUT [PRECISION]` explains one case with whichever interplay is imported,
and saves its results and the processor seconds that they took, loading aside.
"""

import json
import sys
import time
from functools import cache
from pathlib import Path

import pandas as pd
import transformers

import interplay as ip

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
CASES = ("sentences", "review", "resnet", "prompt", "vit")


@cache
def _loaded(name: str, model_class: str, preprocessor_class: str):
    model = getattr(transformers, model_class).from_pretrained(name, dtype="float32")
    return model, getattr(transformers, preprocessor_class).from_pretrained(name)


def games(case: str, data: Path, **options):
    """A function that makes the case's games. No constant was tuned on these inputs."""
    if case in ("resnet", "vit"):
        name = "microsoft/resnet-50" if case == "resnet" else "google/vit-base-patch16-224"
        model, processor = _loaded(name, "AutoModelForImageClassification", "AutoImageProcessor")
        return lambda: [ip.image(model, data / "photos/chelsea.png", processor=processor, **options)]
    if case == "prompt":
        model, tokenizer = _loaded(SMOLLM, "AutoModelForCausalLM", "AutoTokenizer")
        question = json.loads((data / "hotpotqa/questions.json").read_bytes())[7]
        passages = " ".join(sentence for _, sentences in question["context"] for sentence in sentences)
        prompt = " ".join(passages.split()[:60])
        return lambda: [ip.completion(model, prompt, tokenizer=tokenizer, **options)]
    model, tokenizer = _loaded(DISTILBERT, "AutoModelForSequenceClassification", "AutoTokenizer")
    sentences = pd.read_csv(data / "sst2/dev.tsv", sep="\t", quoting=3).sentence[600:]
    n_words = sentences.str.count(r"\w[\w'-]*")
    if case == "review":
        review = " ".join(sentences[n_words.cumsum().shift(fill_value=0) < 195])
        return lambda: [ip.text(model, review, tokenizer=tokenizer, **options)]
    return lambda: ip.text_many(model, list(sentences[n_words.between(10, 25)][:30]), tokenizer=tokenizer, **options)


if __name__ == "__main__":
    case, data, out, *precision = sys.argv[1:]
    make = games(case, Path(data), **({"precision": precision[0]} if precision else {}))
    started = time.process_time()
    results = ip.explain_many(make())
    seconds = time.process_time() - started
    Path(out).mkdir(parents=True, exist_ok=True)
    for number, result in enumerate(results):
        result.save(Path(out, f"{number:02}.json"))
    Path(out, "seconds").write_text(str(seconds))
