"""Reads CatBoost's trees from its JSON format, with their one-hot splits and counters of categories (CTRs).

CatBoost knows a category by a hash of its text. A counter turns the hashes of some columns, and the outcomes of some
other splits, into one key, looks up what the training rows with that key came to, and compares that with a border.
A counter of one column is an ordinary split on categories. A tree with any other is a `JointTree`.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from interplay._utils.types import Model, ModelInput
from interplay.adapters.tabular.trees.nodes import (
    MAX_NODES,
    Element,
    Forest,
    JointSplit,
    JointTree,
    UnsupportedTreesError,
    as_nodes,
    starts_of,
)
from interplay.backends import estimators
from interplay.core.subsets import Floats, Integers

_Json: TypeAlias = dict[str, Any]

# CatBoost adds an element e to a key k as M (k + M e), in 64 bits. The largest key marks an empty bucket.
_MULTIPLIER = 0x4906BA494954CB65
_KEY_RANGE = 1 << 64
_EMPTY_BUCKET = -1
# The hashes of at most this many categories are remembered.
_MAX_REMEMBERED = 1 << 20


@dataclass(frozen=True)
class _Encoder:
    """Gives a feature for each column, which for a category is its hash, and then a code for each category.

    Attributes:
        steps: The transformers that come before the trees.
        known: For each column of categories, the hashes that its splits know. A code is an index into them, or −1.
    """

    steps: list[Model]
    known: dict[int, pd.Index]
    _hashes: dict[str, int] = field(default_factory=dict)

    def __call__(self, rows: ModelInput) -> Floats:
        rows = estimators.apply_steps(self.steps, rows)
        if hasattr(rows, "toarray"):
            rows = rows.toarray()
        if not self.known:
            numbers = rows.to_numpy(np.float32, na_value=np.nan) if isinstance(rows, pd.DataFrame) else rows
            return np.asarray(numbers, np.float32).astype(float, order="C")
        cells = rows.to_numpy(object) if isinstance(rows, pd.DataFrame) else np.asarray(rows, object)
        features = np.empty((len(cells), cells.shape[1] + len(self.known)))
        is_number = [column not in self.known for column in range(cells.shape[1])]
        numbers = cells[:, is_number]
        features[:, np.flatnonzero(is_number)] = np.where(pd.isna(numbers), np.nan, numbers).astype(np.float32)
        hashes = self._hashes_of(cells[:, list(self.known)])
        for place, (column, known) in enumerate(self.known.items()):
            features[:, column] = hashes[:, place]
            features[:, cells.shape[1] + place] = known.get_indexer(hashes[:, place])
        return features

    def _hashes_of(self, categories: np.ndarray) -> Integers:
        codes, distinct = pd.factorize(categories.ravel(), use_na_sentinel=False)
        texts = [value.decode() if isinstance(value, bytes) else str(value) for value in distinct]
        hashes = {text: self._hashes[text] for text in texts if text in self._hashes}
        if new := [text for text in texts if text not in hashes]:
            hashes |= _ask_for_hashes(new)
            if len(self._hashes) < _MAX_REMEMBERED:
                self._hashes.update(hashes)
        return np.array([hashes[text] for text in texts], np.int64)[codes].reshape(categories.shape)


def _describe(model: Model, pool: object = None) -> _Json:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save_model(str(path), format="json", pool=pool)
        return dict(json.loads(path.read_bytes()))


def _ask_for_hashes(texts: list[str]) -> dict[str, int]:
    """CatBoost tells the hashes of a pool's categories only when it saves a model, so this saves one of one split."""
    catboost = sys.modules["catboost"]
    options = {"iterations": 1, "depth": 1, "thread_count": 1, "logging_level": "Silent", "allow_writing_files": False}
    stump = catboost.CatBoost(options).fit(catboost.Pool([["a"], ["b"]], [0, 1], cat_features=[0]))
    described = _describe(stump, catboost.Pool([[text] for text in texts], cat_features=[0], thread_count=1))
    listed = described["features_info"]["cat_features_hash"]
    return {entry["value"]: _signed(entry["hash"], 1 << 32) for entry in listed}


def _signed(number: int, n_values: int) -> int:
    return (number + n_values // 2) % n_values - n_values // 2


class _Splits:
    """A model's splits by their index, which counts numbers' borders, one-hot values, and counters' borders."""

    def __init__(self, description: _Json) -> None:
        features = description["features_info"]
        if features.get("text_features") or features.get("embedding_features"):
            raise UnsupportedTreesError("the model has text or embedding features")
        self._numbers = {each["feature_index"]: each for each in features.get("float_features") or ()}
        categories = features.get("categorical_features") or ()
        self.category_columns = {each["feature_index"]: each["flat_feature_index"] for each in categories}
        self.n_columns = len(self._numbers) + len(categories)
        self._tables = description.get("ctr_data", {})
        self._parsed: dict[str, tuple[Integers, np.ndarray]] = {}
        self._listed: list[Element | tuple[_Json, float]] = []
        for index, number in self._numbers.items():
            self._listed += [self._above(index, border) for border in number.get("borders") or ()]
        for each in categories:
            self._listed += [Element(each["flat_feature_index"], "equal", value) for value in each.get("values") or ()]
        for counter in features.get("ctrs") or ():
            self._listed += [(counter, border) for border in counter["borders"]]

    def _above(self, index: int, border: float) -> Element:
        number = self._numbers[index]
        missing_is_above = number["nan_value_treatment"] == "AsTrue"
        return Element(number["flat_feature_index"], "above", float(np.float32(border)), missing_is_above)

    def _element(self, element: _Json) -> Element:
        if element["combination_element"] == "float_feature":
            return self._above(element["float_feature_index"], element["border"])
        column = self.category_columns[element["cat_feature_index"]]
        return Element(column, "equal", element["value"]) if "value" in element else Element(column, "value")

    def __getitem__(self, index: int) -> JointSplit:
        listed = self._listed[index]
        if isinstance(listed, Element):
            return JointSplit((listed,), np.ones(1, np.int64), 0, np.ones(1, np.int64))
        counter, border = listed
        elements = tuple(map(self._element, counter["elements"]))
        powers = range(len(elements) + 1, 1, -1)
        factors = np.array([_signed(_MULTIPLIER**power, _KEY_RANGE) for power in powers])
        keys, counters = self._counter_values(counter)
        is_above = counters > np.float32(border)
        return JointSplit(elements, factors, int(is_above[-1]), np.sort(keys[is_above[:-1] != is_above[-1]]))

    def _counter_values(self, counter: _Json) -> tuple[Integers, np.ndarray]:
        """The keys of the training rows, and the counter's value for each. A last value is for any other key."""
        table = self._tables[counter["identifier"]]
        if counter["identifier"] not in self._parsed:
            entries = np.array(table["hash_map"], object).reshape(-1, table["hash_stride"])
            keys = np.array([int(key) for key in entries[:, 0]], np.uint64).view(np.int64)
            tallies = entries[keys != _EMPTY_BUCKET, 1:].astype(float)
            self._parsed[counter["identifier"]] = keys[keys != _EMPTY_BUCKET], np.pad(tallies, [(0, 1), (0, 0)])
        keys, tallies = self._parsed[counter["identifier"]]
        kind = counter["ctr_type"]
        if kind in ("Counter", "FeatureFreq"):
            hits, total = tallies[:, 0], np.array(table["counter_denominator"])
        elif kind == "Borders":
            hits, total = tallies[:, counter["target_border_idx"] + 1 :].sum(1), tallies.sum(1)
        elif kind == "Buckets":
            hits, total = tallies[:, counter["target_border_idx"]], tallies.sum(1)
        else:  # The mean of the target, from its sum and the number of rows.
            hits, total = tallies[:, 0], tallies[:, 1]
        # Single precision decides on which side of a border a value falls.
        numerator = hits.astype(np.float32) + np.float32(counter["prior_numerator"])
        denominator = total.astype(np.float32) + np.float32(counter["prior_denomerator"])
        return keys, (numerator / denominator + np.float32(counter["shift"])) * np.float32(counter["scale"])


def _excepted_hashes(split: JointSplit) -> Integers:
    """The categories for which a split on one column does not go its usual way."""
    (element,) = split.elements
    if element.test == "equal":
        return np.array([element.operand], np.int64)
    inverse = pow(int(split.factors[0]), -1, _KEY_RANGE)
    return split.exceptions * _signed(inverse, _KEY_RANGE)


def _flatten_oblivious(splits: list[int], leaf_values: Floats) -> tuple[np.ndarray, Floats]:
    """Each node's split and children, and its values. The root tests the last split, which is a leaf's highest bit."""
    n_inner = len(leaf_values) - 1
    links = np.full((2 * n_inner + 1, 3), -1)
    links[:n_inner, 0] = np.repeat(splits[::-1], 1 << np.arange(len(splits)))
    links[:n_inner, 1:] = np.arange(1, len(links)).reshape(-1, 2)
    return links, np.vstack([np.zeros((n_inner, leaf_values.shape[1])), leaf_values])


def _flatten_nested(root: _Json, n_outputs: int) -> tuple[np.ndarray, Floats]:
    """The same for a tree that was grown node by node."""
    nodes = [root]
    links = []
    for node in nodes:
        if "split" in node:
            links.append((node["split"]["split_index"], len(nodes), len(nodes) + 1))
            nodes += [node["left"], node["right"]]
        else:
            links.append((-1, -1, -1))
    return np.array(links), np.array([np.broadcast_to(node.get("value", 0.0), n_outputs) for node in nodes], float)


def _oblivious_trees(description: _Json) -> Iterator[tuple[list[int], Floats]]:
    for tree in description.get("oblivious_trees", ()):
        splits = [split["split_index"] for split in tree["splits"] or ()]
        yield splits, np.array(tree["leaf_values"], float).reshape(1 << len(splits), -1)


def read_catboost(model: Model, steps: list[Model]) -> Forest:
    description = _describe(model)
    all_splits = _Splits(description)
    scale, biases = description["scale_and_bias"]
    oblivious = list(_oblivious_trees(description))
    n_outputs = oblivious[0][1].shape[1] if oblivious else len(biases)
    # A first tree of one leaf adds nothing. With it there are nodes even if all other trees are joint.
    trees = [_flatten_oblivious([], np.zeros((1, n_outputs)))]
    trees += [_flatten_nested(root, n_outputs) for root in description.get("trees", ())]
    in_nested = {int(index) for links, _ in trees for index in links[:, 0] if index >= 0}
    splits = {index: all_splits[index] for index in sorted(in_nested.union(*(each for each, _ in oblivious)))}
    is_joint = {index for index, split in splits.items() if len(split.elements) > 1}
    if is_joint & in_nested:
        raise UnsupportedTreesError("trees that are not symmetric split on combinations of categories")
    trees += [_flatten_oblivious(*tree) for tree in oblivious if is_joint.isdisjoint(tree[0])]
    joint = [tree for tree in oblivious if not is_joint.isdisjoint(tree[0])]

    starts = starts_of([len(links) for links, _ in trees])
    if starts[-1] > MAX_NODES:
        raise UnsupportedTreesError("the trees are too large")
    split_of_node, *children = np.concatenate([links for links, _ in trees]).T
    first_of_node = np.repeat(starts[:-1], np.diff(starts))
    left, right = (np.where(child < 0, -1, child + first_of_node) for child in children)
    indices, place_of_node = np.unique(split_of_node, return_inverse=True)
    tests, sides, known = _single_tests([splits[index] for index in indices[1:]], all_splits)
    nodes = as_nodes([starts[:-1], left, right, *(test[place_of_node] for test in tests), sides])

    joint_indices = {index: place for place, index in enumerate({index for each, _ in joint for index in each})}
    first_leaves = starts[-1] + starts_of([len(leaf_values) for _, leaf_values in joint])
    joint_trees = tuple(
        JointTree(tuple(joint_indices[index] for index in each), int(first_leaf))
        for (each, _), first_leaf in zip(joint, first_leaves, strict=False)
    )
    values = scale * np.concatenate([leaf_values for _, leaf_values in trees + joint])
    column_of_feature = np.array([*range(all_splits.n_columns), *known])
    joint_splits = tuple(splits[index] for index in joint_indices)
    return Forest(nodes, values, _Encoder(steps, known), column_of_feature, joint_splits, joint_trees)


def _single_tests(splits: list[JointSplit], model: _Splits) -> tuple[list[np.ndarray], np.ndarray, dict[int, pd.Index]]:
    """The fields of `Nodes` from `feature` to `category_count`, for a leaf and then for each split on one column.

    Also their `sides`, and the hashes that each column's codes stand for.
    """
    hashes: dict[int, list[Integers]] = {column: [np.zeros(0, np.int64)] for column in model.category_columns.values()}
    for split in splits:
        if split.elements[0].test != "above":
            hashes[split.elements[0].feature].append(_excepted_hashes(split))
    known = {column: pd.Index(np.unique(np.concatenate(parts))) for column, parts in hashes.items()}
    code_feature = {column: model.n_columns + place for place, column in enumerate(known)}

    tests = [(0, 0.0, False, -1, -1)]
    sides = [np.zeros(0, bool)]
    n_sides = 0
    for split in splits:
        (element,) = split.elements
        if element.test == "above":
            tests.append((element.feature, element.operand, not element.missing_is_above, -1, -1))
            continue
        is_excepted = np.append(False, known[element.feature].isin(_excepted_hashes(split)))
        tests.append((code_feature[element.feature], 0.0, False, n_sides, len(is_excepted)))
        sides.append(is_excepted == split.usual)
        n_sides += len(is_excepted)
    return [np.array(test) for test in zip(*tests, strict=True)], np.concatenate(sides), known
