"""Classification by a vote among the neighbours."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from fastkd._input.arrays import Floats, Indices
from fastkd.learn.base import Classifier, atomic
from fastkd.learn.nearest import KNeighborsBase
from fastkd.learn.neighbors import NeighborsBase
from fastkd.learn.radius import RadiusBase
from fastkd.learn.targets import Codes, encode_outputs
from fastkd.learn.validation import Array, as_sample_weight
from fastkd.learn.voting import Electorate, RowNumbers, Weighting, electorate, needs_distances

ClassWeight = str | Mapping[Any, float] | Sequence[Mapping[Any, float]] | None


class NeighborsClassifier(Classifier, NeighborsBase):
    """Labels, votes and probabilities, for any way of finding the neighbours."""

    weights: Weighting
    class_weight: ClassWeight
    class_k = "fixed"

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Index the training rows and note their labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or a square matrix of distances, if the metric is ``"precomputed"``.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Labels of any type that sorts.
        sample_weight : array-like of shape (n_samples,), optional
            Multiplies each row's vote. A row of weight 0 is never a neighbour.
        """
        X = self._learn_features(X)
        weights = as_sample_weight(sample_weight, X.shape[0])
        self._fit_labels(encode_outputs(y, X.shape[0]), weights)
        self._fit_index(X, weights)
        return self

    def predict(self, X: Any) -> Array:
        """The class that wins each query's vote; a tie goes to the first of ``classes_``.

        ``X`` is read chunk by chunk, so it may be a memory map of any length. None stands for
        the training rows, each without its own vote.
        """
        queries = self._queries(X)
        if self.outputs_2d_:
            labels = np.empty((queries.shape[0], len(self._classes)), self._label_dtype())
            self._consult(queries, X is None, self.weights, self._write_labels, list(labels.T))
        else:
            labels = np.empty(queries.shape[0], self._label_dtype())
            self._consult(queries, X is None, self.weights, self._write_labels, [labels])
        return labels

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote, in the order of ``classes_``.

        The shape is (n_queries, n_classes). With several outputs, a list holds one such array
        for each. ``X`` is as in ``predict``.
        """
        queries = self._queries(X)
        shares = [np.zeros((queries.shape[0], len(classes))) for classes in self._classes]
        self._consult(queries, X is None, self.weights, self._write_shares, shares)
        return shares if self.outputs_2d_ else shares[0]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        needs_distances(self.weights)

    def _fit_labels(self, encoded: list[tuple[Array, Codes]], sample_weight: Floats | None) -> None:
        self.outputs_2d_ = len(encoded) > 1
        self._classes = [classes for classes, _ in encoded]
        self.classes_: Any = self._classes if self.outputs_2d_ else self._classes[0]
        self._voters = self._electorates([codes for _, codes in encoded], sample_weight)

    def _electorates(self, codes: list[Array], sample_weight: Floats | None) -> list[Electorate]:
        class_weights = _for_each_output(self.class_weight, len(codes), "class_weight")
        return [
            electorate(self._classes[i], codes[i], sample_weight, class_weights[i], self.class_k)
            for i in range(len(codes))
        ]

    def _label_dtype(self) -> np.dtype[Any]:
        return self._classes[0].dtype

    def _write_labels(
        self,
        neighbors: Indices,
        weights: Floats | None,
        rows: RowNumbers,
        indptr: Indices | None,
        outputs: Sequence[Array],
    ) -> None:
        for i, out in enumerate(outputs):
            winners = self._voters[i].winners(neighbors, weights, rows, indptr)
            out[...] = self._classes[i].take(winners)

    def _write_shares(
        self,
        neighbors: Indices,
        weights: Floats | None,
        rows: RowNumbers,
        indptr: Indices | None,
        outputs: Sequence[Array],
    ) -> None:
        for i, out in enumerate(outputs):
            self._voters[i].shares(neighbors, weights, rows, indptr, out)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_voters" in state:
            state["_voters"] = [voters._asdict() for voters in self._voters]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_voters" in state:
            self._voters = [Electorate(**fields) for fields in state["_voters"]]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags


class KNeighborsClassifier(NeighborsClassifier, KNeighborsBase):
    """Classify by a vote among the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default 5
    weights : {"uniform", "distance", "distance_squared"} or callable, default "uniform"
        A vote is worth 1, 1/d or 1/d^2. Under the last two, neighbours at distance 0 take the
        whole vote. A callable maps a two-dimensional array of distances, a row for each of some
        queries, to non-negative weights of the same shape.
    class_weight : "balanced" or dict, optional
        Multiplies a class's votes. ``"balanced"`` is inverse to the class's total weight in the
        training data. Several outputs may have a list of dicts.
    class_k : {"fixed", "proportional"}, default "fixed"
        ``"proportional"`` lets a class of N_c rows consult only the nearest ceil(k N_c / max N)
        neighbours, and scores it by its share of their votes.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, standardize, verbose
        As in `NearestNeighbors`.

    Attributes
    ----------
    classes_ : ndarray, or a list of them for several outputs
    n_features_in_, n_samples_fit_ : int
    feature_names_in_ : ndarray
        Only after fitting on a frame whose column names are strings.

    Examples
    --------
    >>> from fastkd import KNeighborsClassifier
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [3]], ["cold", "cold", "hot", "hot"])
    >>> model.predict([[0.9], [2.4]]).tolist()
    ['cold', 'hot']
    >>> model.predict_proba([[0.9]]).round(2).tolist()
    [[0.67, 0.33]]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        standardize: bool = False,
        class_weight: ClassWeight = None,
        class_k: str = "fixed",
        verbose: bool = False,
    ) -> None:
        super().__init__(
            algorithm, leaf_size, metric, p, metric_params, n_jobs, standardize, verbose
        )
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.class_weight = class_weight
        self.class_k = class_k


class RadiusNeighborsClassifier(NeighborsClassifier, RadiusBase):
    """Classify by a vote among the training rows within a radius.

    Parameters
    ----------
    radius : float, default 1.0
        Inclusive.
    outlier_label : label, "most_frequent" or a list with a label for each output, optional
        The answer for a query with no neighbour, or none to which a ``weights`` function gives
        any weight. By default such a query is an error.
    class_weight : "balanced" or dict, optional
    weights, algorithm, leaf_size, p, metric, metric_params, n_jobs, standardize, verbose
        As in `KNeighborsClassifier`.

    Examples
    --------
    >>> from fastkd import RadiusNeighborsClassifier
    >>> model = RadiusNeighborsClassifier(1.5, outlier_label="most_frequent")
    >>> model.fit([[0], [1], [2], [5], [6]], [0, 0, 0, 1, 1]).predict([[5.5], [99]]).tolist()
    [1, 0]
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weighting = "uniform",
        outlier_label: Any = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        standardize: bool = False,
        class_weight: ClassWeight = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            algorithm, leaf_size, metric, p, metric_params, n_jobs, standardize, verbose
        )
        self.radius = radius
        self.weights = weights
        self.outlier_label = outlier_label
        self.class_weight = class_weight

    def _fit_labels(self, encoded: list[tuple[Array, Codes]], sample_weight: Floats | None) -> None:
        super()._fit_labels(encoded, sample_weight)
        self.outlier_label_: list[Any] | None = None
        if isinstance(self.outlier_label, str) and self.outlier_label == "most_frequent":
            self.outlier_label_ = [
                classes[np.bincount(voters.codes, sample_weight).argmax()]
                for classes, voters in zip(self._classes, self._voters, strict=True)
            ]
        elif self.outlier_label is not None:
            wanted = _for_each_output(self.outlier_label, len(self._classes), "outlier_label")
            for label in wanted:
                _require_like(label, self._classes[0])
            self.outlier_label_ = wanted

    def _label_dtype(self) -> np.dtype[Any]:
        dtype = super()._label_dtype()
        for label in self.outlier_label_ or ():
            given = np.asarray(label)
            with np.errstate(invalid="ignore"):
                if dtype.kind != "O" and given.astype(dtype) != given:
                    dtype = np.promote_types(dtype, given.dtype)
        # Integers may have been promoted to floats, which round the largest.
        if dtype.kind == "f" and any(c.astype(dtype).tolist() != c.tolist() for c in self._classes):
            return np.dtype(object)
        return dtype

    def _abstain(self, rows: Indices, outputs: Sequence[Array]) -> None:
        if self.outlier_label_ is None:
            raise ValueError(
                f"No neighbors found for test samples {rows}, so they have no class. "
                "Use a larger radius, give an outlier_label, or remove them."
            )
        for classes, label, out in zip(self._classes, self.outlier_label_, outputs, strict=True):
            is_label = classes == label
            if not is_label.any():
                message = (
                    f"Outlier label {label} is not in training classes. "
                    "All class probabilities of outliers will be assigned with 0."
                )
                warnings.warn(message, UserWarning, stacklevel=2)
            out[rows] = label if out.ndim == 1 else is_label


def _require_like(label: Any, classes: Array) -> None:
    if np.ndim(label):
        raise TypeError(f"An outlier_label is supposed to be a scalar, got {label}")
    kinds = {np.asarray(label).dtype.kind, classes.dtype.kind}
    if classes.dtype.kind != "O" and len(kinds) > 1 and kinds - set("biuf") and kinds - set("UT"):
        raise TypeError(
            f"The dtype of outlier_label {label!r} is inconsistent with classes {classes} in y."
        )


def _for_each_output(value: Any, n_outputs: int, name: str) -> list[Any]:
    if not isinstance(value, list | tuple | np.ndarray):
        return [value] * n_outputs
    if len(value) != n_outputs:
        raise ValueError(
            f"The length of {name}: {value} is inconsistent with the output length: {n_outputs}"
        )
    return list(value)
