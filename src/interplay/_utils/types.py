"""Names for the kinds of things that users pass in."""

from collections.abc import Callable, Hashable
from os import PathLike
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

FilePath: TypeAlias = str | PathLike[str]

# A class as the model names it: "malignant", 1 or True. The outputs of a model without names are 0, 1, 2 and so on.
Label: TypeAlias = Hashable
# A class or an output, or a pair of them to contrast.
Target: TypeAlias = Label | tuple[Label, Label] | list[Label]

# These belong to other libraries, or to the user, and share no base class. They are checked where they enter.
Model: TypeAlias = Any  # an estimator, a PyTorch module, a pipeline or a function
Preprocessor: TypeAlias = Any  # a tokenizer, a mapping from words to ids, or an image processor
ModelInput: TypeAlias = Any  # what such a model takes: an array, a tensor, a frame, a list of texts
ModelOutput: TypeAlias = Any  # what it returns: an array, a tensor, a list, an object with `logits`

# The user's `score=`: from a model's outputs for a batch to one number for each input.
ScoreFunction: TypeAlias = Callable[[ModelOutput], ArrayLike]
