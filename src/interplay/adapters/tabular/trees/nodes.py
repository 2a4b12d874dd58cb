"""A tree ensemble as flat arrays, whatever library it comes from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from interplay._utils.types import ModelInput
from interplay.core.subsets import Floats, Integers, Masks

Indices = NDArray[np.int32]

# A larger ensemble would take over a gigabyte.
MAX_NODES = 1 << 24


class UnsupportedTreesError(Exception):
    """Why a game cannot be scored from the model's leaves. The message completes a sentence that ends in "since"."""


class Nodes(NamedTuple):
    """The nodes of all trees, one tree after another. All fields but `roots` and `sides` have an entry for each node.

    Attributes:
        roots: Each tree's first node.
        left: The left child, or −1 at a leaf.
        right: The right child, or −1 at a leaf.
        feature: The feature that the node tests.
        threshold: At a numerical split, a value goes left if it is at most this.
        missing_left: Whether a missing value goes left.
        category_start: Where a categorical split's entries in `sides` start, or −1 at any other node.
        category_count: How many entries it has there.
        sides: Whether a category goes left. Of a split's entries, entry c + 1 is for category c, and entry 0 is for
            all categories that have none.
    """

    roots: Indices
    left: Indices
    right: Indices
    feature: Indices
    threshold: Floats
    missing_left: Masks
    category_start: Indices
    category_count: Indices
    sides: Masks


class Element(NamedTuple):
    """What a `JointSplit` takes from one feature.

    Attributes:
        feature: Its index.
        test: "above" or "equal" to `operand`, which gives 0 or 1; or "value" for the feature's own whole number.
        operand: What the feature is compared with.
        missing_is_above: Whether a missing value counts as above.
    """

    feature: int
    test: str
    operand: float = 0.0
    missing_is_above: bool = False


class JointSplit(NamedTuple):
    """A split on any number of features, as CatBoost makes from a combination of categories.

    A row's *key* is the sum of each element times its factor, in 64 bits. The row goes the `usual` way (1 for right)
    unless its key is among the sorted `exceptions`.
    """

    elements: tuple[Element, ...]
    factors: Integers
    usual: int
    exceptions: Integers


class JointTree(NamedTuple):
    """An oblivious tree with a joint split. Split i gives bit i of the leaf's number, counted from `first_leaf`."""

    splits: tuple[int, ...]
    first_leaf: int


class Forest(NamedTuple):
    """A model's trees.

    Attributes:
        nodes: The trees whose splits each test one feature.
        values: What each node adds to each output. The leaves of the joint trees follow the nodes.
        encode: The function from model input to the features that the splits test.
        column_of_feature: Where the library makes other features than the estimator's columns, the column of each.
        joint_splits: The splits of the other trees.
        joint_trees: Those trees.
    """

    nodes: Nodes
    values: Floats
    encode: Callable[[ModelInput], Floats]
    column_of_feature: Integers | None = None
    joint_splits: tuple[JointSplit, ...] = ()
    joint_trees: tuple[JointTree, ...] = ()


def as_nodes(fields: list[np.ndarray]) -> Nodes:
    """The compiled kernels take integers of one width."""
    return Nodes._make(field.astype(np.int32) if field.dtype.kind in "iu" else field for field in fields)


def starts_of(sizes: "np.ndarray | list[int]") -> Integers:
    """Where each of some ranges starts, if they follow each other. A last entry marks the end."""
    return np.append(0, np.cumsum(sizes, dtype=np.int64))
