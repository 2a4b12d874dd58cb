"""A Transformers pipeline as the model: run through its parts where they give its answer, and else called itself."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from interplay._utils.types import Label, Model, ModelOutput
from interplay.adapters.image.models import PIXELS, Description, ImageModel, Inputs, TorchModel
from interplay.adapters.image.picture import Picture, UnsuitableError
from interplay.adapters.image.pixels import runs_to
from interplay.adapters.image.preprocessing import as_kind
from interplay.backends import huggingface
from interplay.backends.torch import evaluating
from interplay.core.readout import Returns
from interplay.core.subsets import Floats


@dataclass(frozen=True, eq=False)
class PipelineParts(TorchModel):
    """A pipeline's model, whose outputs are read as the pipeline reads them."""

    pipeline: Model

    def describe(self, returns: Returns | None, classes: Sequence[Label] | None) -> Description:
        return super().describe(returns or huggingface.pipeline_returns(self.pipeline), classes)


class PipelineModel(ImageModel):
    """A pipeline that gets each masked picture as a PIL image."""

    def layouts(self, picture: Picture) -> Iterator[ImageModel]:
        if not runs_to(picture.values, picture.white):
            raise UnsuitableError(
                "A pipeline takes 8-bit pictures. Pass the picture as uint8, or as floats from 0 to 1."
            )
        if picture.n_bands in (1, 3):
            yield self

    def describe(self, returns: Returns | None, classes: Sequence[Label] | None) -> Description:
        is_softmax = huggingface.pipeline_returns(self.model) == "logits"
        return returns or (None if is_softmax else "values"), self._labels if classes is None else classes

    def call(self, inputs: Inputs) -> ModelOutput:
        images = [as_kind(Picture(255 * pixels, 255)) for pixels in inputs[PIXELS]]
        with evaluating(self.model.model):
            if self.score is not None:
                return self.model(images)
            answers = self.model(images, top_k=len(self._labels))
        try:
            return np.array([self._in_order(answer) for answer in answers])
        except (KeyError, TypeError, IndexError):
            raise ValueError(
                "The pipeline does not give a score for each of its model's labels. Say what to explain with score=."
            ) from None

    @property
    def _labels(self) -> list[Label]:
        return huggingface.labels_of(self.model.model)

    def _in_order(self, answer: ModelOutput) -> list[float]:
        """Labels that share a name, as the two cranes of ImageNet do, get their scores in turn."""
        scores = defaultdict(list)
        for entry in answer:
            scores[entry["label"]].append(entry["score"])
        return [scores[label].pop(0) for label in self._labels]


def gives_own_answer(pipeline: Model, picture: Picture, logits: Floats) -> bool:
    """Whether these outputs of the pipeline's model come to the pipeline's scores."""
    expected = PipelineModel(pipeline, None).outputs({PIXELS: picture.pixels()[None]})
    returns = huggingface.pipeline_returns(pipeline)
    return huggingface.gives_scores(pipeline.model, np.sort(logits), returns, np.sort(expected))
