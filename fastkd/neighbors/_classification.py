"""Classification by a vote among the neighbours."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._docstrings import documented, public
from fastkd._index.filters import Filters, filters_of
from fastkd._input.arrays import Array, Floats
from fastkd._input.targets import as_sample_weight, encode_outputs, require_outputs
from fastkd.neighbors import _class_updates
from fastkd.neighbors._explaining import Explains
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._growing import Change, SampleWeights
from fastkd.neighbors._outlier_labels import label_outliers, prediction_dtype, require_like
from fastkd.neighbors._radius import RadiusBase
from fastkd.neighbors._roles import Classifier
from fastkd.neighbors._targets import Classes
from fastkd.neighbors._updating import Updating
from fastkd.neighbors._voting import Shares, Vote, Winners
from fastkd.neighbors._weights import Weighting, needs_distances

ClassWeight = str | Mapping[Any, float] | Sequence[Mapping[Any, float]] | None


@documented
class NeighborsClassifier(Classifier, Updating):
    """Labels, votes and probabilities, for any way of finding the neighbours."""

    weights: Weighting
    class_weight: ClassWeight
    class_k = "fixed"
    # scikit-learn's class takes neither, so those routed to a scorer or a splitter must not raise.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": False, "groups": False}
    _predict: Callable[[Fitted, Any, Vote, Weighting, Filters | None], Any]

    @keeping_denormals
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Index the training rows and note their labels.

        Parameters
        ----------
        $X_fit $y_outputs $sample_weight $groups

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import KNeighborsClassifier
        >>> KNeighborsClassifier(1).fit([[0], [1], [2]], ["b", "a", "b"]).classes_.tolist()
        ['a', 'b']
        """
        return self._adopt(self._fit(X, y, sample_weight, groups)[0])

    @keeping_denormals
    def predict(
        self,
        X: Any,
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> Array:
        """Give the class that wins each query's vote; a tie goes to the first of ``classes_``.

        ``X`` is read chunk by chunk, so it may be a memory map of any length.

        Parameters
        ----------
        $X_query $filters

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
            Labels, in the dtype of ``y``.

        Examples
        --------
        >>> from fastkd import KNeighborsClassifier
        >>> KNeighborsClassifier(1).fit([[0], [9]], ["low", "high"]).predict([[2], [7]]).tolist()
        ['low', 'high']
        """
        state, filters = self._fitted(), filters_of(mask, in_group, not_in_group)
        labels: Array = self._predict(state, X, state.vote, self.weights, filters)
        return labels

    @keeping_denormals
    def predict_proba(
        self,
        X: Any,
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> Any:
        """Give each class's share of each query's vote.

        Parameters
        ----------
        $X_query $filters

        Returns
        -------
        ndarray of shape (n_queries, n_classes), or a list of them for several outputs
            Probabilities, in the order of ``classes_``.

        Examples
        --------
        >>> from fastkd import KNeighborsClassifier
        >>> KNeighborsClassifier(4).fit([[0], [1], [2], [3]], [0, 1, 1, 1]).predict_proba([[0]])
        array([[0.25, 0.75]])
        """
        state, filters = self._fitted(), filters_of(mask, in_group, not_in_group)
        return self._predict(state, X, Shares(state.classes), self.weights, filters)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        needs_distances(self.weights)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Fitted, Floats | None]:
        """The fitted state, and the checked sample weights."""
        table = self._training_table(X)
        weights = as_sample_weight(sample_weight, table.shape[0])
        classes = self._weigh_classes(encode_outputs(y, table.shape[0]), weights)
        state = self._fit_index(X, table, weights, groups)
        state = state._replace(weights=SampleWeights.of(sample_weight, weights))
        totals = (np.bincount(output.labels, weights) for output in classes)
        return self._with_classes(state, classes, totals), weights

    def _with_classes(
        self, state: Fitted, classes: tuple[Classes, ...], totals: Iterable[Any]
    ) -> Fitted:
        """``state`` with these targets. Each class's weight is in ``totals`` if it is wanted."""
        names, several = [output.names for output in classes], len(classes) > 1
        learned = {"classes_": names if several else names[0], "outputs_2d_": several}
        return state._replace(classes=classes).learning(**learned)

    def _wants_totals(self) -> bool:
        return False

    def _fit_expecting(self, classes: Any, X: Any, y: Any, **options: Any) -> None:
        # A dict that lists every class may list some that y lacks.
        given = self.class_weight
        if isinstance(given, Mapping):
            self.class_weight = _listing_all(classes, given)
        elif isinstance(given, list | tuple):
            each = (
                [classes] if len(given) == 1 else _for_each_output(classes, len(given), "classes")
            )
            self.class_weight = [*map(_listing_all, each, given)]
        try:
            self.fit(X, y, **options)
        finally:
            self.class_weight = given

    def _update_targets(self, state: Fitted, change: Change, y: Any, classes: Any) -> Fitted:
        n_outputs, exponent = len(state.classes), state.weights and state.weights.exponent
        outputs = [(old.names, old.labels) for old in state.classes]
        for name, more in _class_updates.more_labels(y, change.n_added, classes, n_outputs):
            require_outputs(len(more), n_outputs, name)
            outputs = [
                _class_updates.with_labels(old, new, change, i)
                for i, (old, new) in enumerate(zip(outputs, more))
            ]
        # One array holds the predictions of all the outputs.
        names = _class_updates.in_one_dtype([names for names, _ in outputs])
        outputs = [(each, labels) for each, (_, labels) in zip(names, outputs)]
        updated = []
        for i, weight in enumerate(_for_each_output(self.class_weight, n_outputs, "class_weight")):
            rule = _class_updates.Rule(
                copy.copy(weight), self.class_k, self._wants_totals(), exponent
            )
            updated.append(_class_updates.updated(state.classes[i], *outputs[i], rule, change, i))
        new_classes, counts = zip(*updated)
        return self._with_classes(state, new_classes, (each.totals for each in counts))

    def _weigh_classes(
        self, outputs: Sequence[tuple[Array, Array]], sample_weight: Floats | None
    ) -> tuple[Classes, ...]:
        """``Classes`` for each output's names and labels."""
        class_weights = _for_each_output(self.class_weight, len(outputs), "class_weight")
        classes = tuple(
            Classes.weighted(names, labels, sample_weight, class_weight, self.class_k)
            for (names, labels), class_weight in zip(outputs, class_weights)
        )
        if any(each.row_weights is not None and not each.row_weights.any() for each in classes):
            raise ValueError("class_weight makes the weight of every row zero")
        return classes

    def _derive(self, state: Fitted) -> Fitted:
        return state._replace(vote=Winners(state.classes, prediction_dtype(state)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags


@public("fastkd")
class KNeighborsClassifier(NeighborsClassifier, Explains):
    """Classify by a vote among the k nearest training rows.

    Parameters
    ----------
    $n_neighbors $weights $search $class_weight $class_k $verbose

    Attributes
    ----------
    $classes $fitted

    Notes
    -----
    $when_parameters_apply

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


@public("fastkd")
class RadiusNeighborsClassifier(NeighborsClassifier, RadiusBase):
    """Classify by a vote among the training rows within a radius.

    Parameters
    ----------
    $radius $weights
    outlier_label : label, "most_frequent" or a list with a label for each output, optional
        The answer for a query with no neighbour, or none to which a ``weights`` function gives
        any weight. By default such a query is an error.
    $search $class_weight $verbose

    Attributes
    ----------
    $classes
    outlier_label_ : list or None
        The label of each output for a query with no neighbour.
    $fitted

    Notes
    -----
    $when_parameters_apply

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

    def _wants_totals(self) -> bool:
        return isinstance(self.outlier_label, str) and self.outlier_label == "most_frequent"

    def _with_classes(
        self, state: Fitted, classes: tuple[Classes, ...], totals: Iterable[Any]
    ) -> Fitted:
        state, labels = super()._with_classes(state, classes, totals), None
        if self._wants_totals():
            labels = [output.names[weights.argmax()] for output, weights in zip(classes, totals)]
        elif self.outlier_label is not None:
            labels = _for_each_output(self.outlier_label, len(state.classes), "outlier_label")
            for label in labels:
                require_like(label, state.classes[0].names)
        return state.learning(outlier_label_=labels)

    def _predict(
        self, state: Fitted, X: Any, vote: Vote, weighting: Weighting, filters: Filters | None
    ) -> Any:
        return self._predict_within(
            state, X, vote, weighting, filters, partial(label_outliers, state, vote)
        )


def _listing_all(classes: Any, weights: Any) -> Any:
    """One output's ``class_weight``, which if it is a dict now has all of the ``classes``."""
    if not isinstance(weights, Mapping) or np.ndim(classes) != 1:
        return weights
    return {**dict.fromkeys(classes, 1), **weights}


def _for_each_output(value: Any, n_outputs: int, name: str) -> list[Any]:
    if not isinstance(value, list | tuple | np.ndarray):
        return [value] * n_outputs
    if len(value) != n_outputs:
        raise ValueError(
            f"The length of {name}: {value} is inconsistent with the output length: {n_outputs}"
        )
    return list(value)
