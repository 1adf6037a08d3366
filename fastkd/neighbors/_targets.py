"""The training rows' targets, and adding them up over each query's neighbours.

``neighbors`` and ``weights`` have a row for each query, or else are flat, with query i's at
``indptr[i]:indptr[i + 1]``. Weights of None are all equal.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastkd._core import RowError, tally
from fastkd._input.arrays import Array, Floats, Indices
from fastkd._input.parameters import require_choice, require_real
from fastkd._input.targets import below_two

_NO_WEIGHT = (
    "All neighbors of some sample is getting zero weights. Please modify 'weights' to avoid this "
    "case if you are using a user-defined function, or else 'class_weight'. The first is row {row}."
)


class Classes(NamedTuple):
    """The classes of one output, and how the training rows vote for them."""

    #: The sorted values of ``y``.
    names: Array
    #: Each row's class, as a position in ``names``.
    labels: Array
    #: Multiplies each row's vote.
    row_weights: Floats | None = None
    #: Divides each class's total. Multiplying by a rounded reciprocal would break exact ties.
    class_divisors: Floats | None = None
    #: Each class's number of rows, if smaller classes are to count fewer neighbours.
    class_sizes: Indices | None = None

    @classmethod
    def weighted(
        cls,
        names: Array,
        labels: Array,
        sample_weight: Floats | None,
        class_weight: str | Mapping[Any, float] | None,
        class_k: str,
    ) -> "Classes":
        """The votes that a classifier's parameters describe."""
        row_weights, divisors, sizes = sample_weight, None, None
        if isinstance(class_weight, Mapping):
            row_weights = listed_class_weights(names, class_weight).take(labels)
            if sample_weight is not None:
                row_weights *= sample_weight
        elif class_weight is not None:
            if not isinstance(class_weight, str) or class_weight != "balanced":
                raise ValueError(f"class_weight must be 'balanced' or a dict, got {class_weight!r}")
            totals = np.bincount(labels, sample_weight, len(names))
            divisors = np.where(totals > 0, totals, 1.0)
        if require_choice(class_k, "class_k", ("fixed", "proportional")) == "proportional":
            voting = labels if sample_weight is None else labels[sample_weight > 0]
            sizes = np.bincount(voting, minlength=len(names))
        compact: Array = labels.astype(label_dtype(len(names)), copy=False)
        return cls(names, compact, row_weights, divisors, sizes)

    @property
    def has_equal_votes(self) -> bool:
        """Whether every row's vote counts the same, whatever its class."""
        return self.row_weights is None and self.class_divisors is None and self.class_sizes is None

    def winners(
        self, neighbors: Indices, weights: Floats | None = None, indptr: Indices | None = None
    ) -> Array:
        """The label that wins each query's vote. A tie, or no neighbour, gives the first."""
        out = np.zeros(len(neighbors) if indptr is None else len(indptr) - 1, np.int32)
        labels, weights, divisors = self.votes(neighbors, weights)
        weightless = tally.leaders(labels, weights, divisors, indptr, len(self.names), False, out)
        if weightless >= 0:
            raise RowError(_NO_WEIGHT, weightless)
        return out

    def running_winners(self, neighbors: Indices, weights: Floats | None) -> Array | None:
        """In column ``j``, the winners among the first ``j + 1`` neighbours, from one pass.

        None if one pass cannot tell: quotas change with k, and a vote of no weight has no winner.
        """
        if self.class_sizes is not None:
            return None
        out = np.empty(neighbors.shape, np.int32)
        votes = self.votes(neighbors, weights)
        return out if tally.leaders(*votes, None, len(self.names), True, out) < 0 else None

    def write_shares(
        self, neighbors: Indices, weights: Floats | None, indptr: Indices | None, out: Floats
    ) -> None:
        """Write each class's share of each query's vote into ``out``, which holds zeros."""
        tally_shares(*self.votes(neighbors, weights), indptr, out)

    def neighbor_shares(self, neighbors: Indices, weights: Floats | None) -> Floats:
        """Each of k neighbours' share of its query's vote."""
        _, weights, divisors = self.votes(neighbors, weights)
        weights = np.ones(neighbors.shape) if weights is None else weights
        return _as_shares(weights if divisors is None else weights / divisors)

    def votes(
        self, neighbors: Indices, weights: Floats | None
    ) -> tuple[Array, Floats | None, Floats | None]:
        """The labels, weights and divisors that the tally adds up."""
        _, row_labels, row_weights, class_divisors, class_sizes = self
        labels = row_labels.take(neighbors)
        if weights is not None or row_weights is not None:
            weights = _with_row_weights(weights, row_weights, neighbors)
        divisors = None if class_divisors is None else class_divisors.take(labels)
        if class_sizes is not None:
            return labels, *_within_quotas(labels, weights, divisors, class_sizes)
        return labels, weights, divisors


class Responses(NamedTuple):
    """A regressor's targets, of shape (n_rows,) or (n_rows, n_outputs), and their weights."""

    values: Floats
    row_weights: Floats | None = None

    @property
    def n_outputs(self) -> int:
        """How many numbers each row has."""
        return self.values.shape[1] if self.values.ndim == 2 else 1

    def means(
        self,
        neighbors: Indices,
        weights: Floats | None = None,
        indptr: Indices | None = None,
        out: Floats | None = None,
    ) -> Floats:
        """Each query's mean response, in ``out`` if given, as it must be with ``indptr``."""
        if out is None:
            out = np.empty((len(neighbors), *self.values.shape[1:]))
        if (weightless := self._average(neighbors, weights, indptr, False, out)) >= 0:
            raise RowError(_NO_WEIGHT, weightless)
        return out

    def running_means(self, neighbors: Indices, weights: Floats | None) -> Floats | None:
        """At ``[:, j]``, the means of the first ``j + 1`` neighbours; None if one has no weight."""
        out = np.empty(neighbors.shape + self.values.shape[1:])
        return out if self._average(neighbors, weights, None, True, out) < 0 else None

    def neighbor_shares(self, neighbors: Indices, weights: Floats | None) -> Floats:
        """Each of k neighbours' share of its query's mean."""
        weights = self.votes(neighbors, weights)
        return _as_shares(np.ones(neighbors.shape) if weights is None else weights)

    def votes(self, neighbors: Indices, weights: Floats | None) -> Floats | None:
        """The weights that the tally averages by."""
        return _with_row_weights(weights, self.row_weights, neighbors)

    def _average(
        self,
        neighbors: Indices,
        weights: Floats | None,
        indptr: Indices | None,
        running: bool,
        out: Floats,
    ) -> int:
        weights = self.votes(neighbors, weights)
        responses = self.values.take(neighbors, 0)
        return tally.means(responses, weights, indptr, self.n_outputs, running, out)


def tally_shares(
    labels: Array,
    weights: Floats | None,
    divisors: Floats | None,
    indptr: Indices | None,
    out: Floats,
) -> None:
    """Write the shares of some ``Classes.votes`` into ``out``, which has zeros for each label."""
    if (weightless := tally.shares(labels, weights, divisors, indptr, out.shape[1], out)) >= 0:
        raise RowError(_NO_WEIGHT, weightless)


def classes_at(outputs: Sequence[Classes], rows: Indices | slice) -> Array:
    """The values of ``y`` in some rows, with a last axis for the outputs if there are several."""
    each = [output.names[output.labels[rows]] for output in outputs]
    return np.stack(each, axis=-1) if len(each) > 1 else each[0]


def require_weight(totals: Floats) -> Floats:
    """The ``totals`` of some queries' votes, unless one is 0."""
    if not totals.all():
        raise RowError(_NO_WEIGHT, int(totals.argmin()))
    return totals


def _as_shares(votes: Floats) -> Floats:
    return votes / require_weight(votes.sum(axis=1))[:, None]


def label_dtype(n_classes: int) -> type:
    """Neighbours are scattered over the rows, so their labels come sooner from a smaller table."""
    return np.uint8 if n_classes <= 256 else np.int32


def listed_class_weights(classes: Array, class_weight: Mapping[Any, float]) -> Floats:
    """The weight that a dict gives each class, scaled by ``below_two``."""
    names = list(classes) if classes.dtype.kind in "mM" else classes.tolist()
    # A fold may lack a listed class, so an unknown key is an error only beside an unlisted class.
    unknown = set(class_weight) - set(names)
    unlisted = [name for name in names if name not in class_weight]
    if unknown and unlisted:
        raise ValueError(
            f"The classes {unlisted} are not in class_weight, whose keys "
            f"{sorted(unknown, key=repr)} are not in y"
        )
    weights = np.array([require_real(class_weight.get(name, 1), "class_weight") for name in names])
    if not np.isfinite(weights).all():
        raise ValueError("class_weight must be finite")
    return below_two(weights)


def _within_quotas(
    labels: Array, weights: Floats | None, divisors: Floats | None, class_sizes: Indices
) -> tuple[Floats, Floats]:
    """Let class c count only its first ceil(k N_c / max N) neighbours, as a share of them all."""
    k = labels.shape[1]
    quotas = (-(-k * class_sizes // class_sizes.max())).take(labels)
    counted = np.arange(k) < quotas
    if weights is None:
        if divisors is None:
            return counted.astype(np.float64), quotas.astype(np.float64)
        weights = np.ones(labels.shape)
    if divisors is not None:
        weights = weights / divisors
    totals = np.take_along_axis(weights.cumsum(axis=1), quotas - 1, axis=1)
    return weights * counted, np.where(totals > 0, totals, 1.0)


def _with_row_weights(
    weights: Floats | None, row_weights: Floats | None, neighbors: Indices
) -> Floats | None:
    """``weights`` times each neighbour's own weight. None stands for ones."""
    if row_weights is None:
        return None if weights is None else np.ascontiguousarray(weights)
    product = row_weights.take(neighbors)
    if weights is not None:
        product *= weights
    return product
