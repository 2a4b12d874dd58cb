"""From what the user passes as the model to something to call, with its processor."""

from interplay._utils.types import Model, Preprocessor, ScoreFunction
from interplay.adapters.image.graph_models import GraphModel
from interplay.adapters.image.models import ImageModel, TorchModel
from interplay.backends import huggingface
from interplay.backends.devices import on_device
from interplay.backends.graphs import as_graph
from interplay.backends.keras import KerasModel
from interplay.backends.torch import is_module


def load_model(
    model: Model, processor: Preprocessor, has_score: bool, device: str, precision: str
) -> tuple[Model, Preprocessor]:
    """Load what is given by name. With a score to read from it, a model need not be a classifier."""
    task = huggingface.IMAGE_CLASSIFICATION
    if huggingface.is_pipeline(model):
        huggingface.require_task("The pipeline", [huggingface.pipeline_task(model)], task)
        if processor is not None:
            raise ValueError("processor= cannot apply to a pipeline, which has its own. Pass pipeline.model with it.")
        return on_device(model, device), None
    try:
        model, processor = huggingface.load(model, processor, task, device, precision)
    except ValueError:
        if not has_score:
            raise
        model, processor = huggingface.load(model, processor, huggingface.IMAGE_ENCODER, device, precision)
    return model, getattr(processor, "image_processor", processor)


def wrap_model(model: Model, score: ScoreFunction | None) -> ImageModel:
    graph = as_graph(model)
    if graph is not None:
        return GraphModel(graph.model if isinstance(graph, KerasModel) else model, score, graph)
    if type(model).__name__ == "ExportedProgram":
        model = model.module()
    if is_module(model):
        return TorchModel(model, score)
    if not callable(model):
        raise TypeError(
            "The model must be a name, a pipeline, a PyTorch module, a Keras model, an ONNX session or a function, "
            f"not {type(model).__name__}."
        )
    return ImageModel(model, score)
