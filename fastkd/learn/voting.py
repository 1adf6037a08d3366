"""From neighbours to a verdict: what each vote is worth, and who wins.

Everything here works on a block of queries' neighbours: a row for each query, or else flat, with
query i's at ``indptr[i]:indptr[i + 1]``. ``rows`` gives the queries' numbers, for error messages.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastkd._core import tally
from fastkd._input.arrays import Floats, Indices
from fastkd.learn.targets import Codes
from fastkd.learn.validation import Array, below_two, require_choice, require_real

Weighting: TypeAlias = str | Callable[[Floats], Any] | None
RowNumbers: TypeAlias = range | Indices

_WEIGHTINGS = ("uniform", "distance", "distance_squared")


def needs_distances(weighting: Weighting) -> bool:
    """Whether votes depend on distance. Raises if ``weighting`` is not a valid ``weights``."""
    if weighting is None or weighting == "uniform":
        return False
    return callable(weighting) or bool(require_choice(weighting, "weights", _WEIGHTINGS))


def distance_weights(
    distances: Floats, weighting: Weighting, indptr: Indices | None = None
) -> Floats | None:
    """Each neighbour's weight, or None if all are equal. A query's nearest must come first."""
    if weighting is None or weighting == "uniform":
        return None
    if callable(weighting) and indptr is None:
        return _custom_weights(distances, weighting)
    weights = np.empty(distances.shape)
    if callable(weighting):
        for positions in _by_count(indptr):
            weights[positions] = _custom_weights(distances.take(positions), weighting)
    else:
        # Relative to the nearest, a weight cannot overflow. If that one is at distance 0, the
        # exact matches get 1 and the others 0.
        squared = weighting == "distance_squared"
        tally.inverse_distances(np.ascontiguousarray(distances), indptr, squared, weights)
    return weights


def _by_count(indptr: Any) -> Iterator[Indices]:
    """Where the neighbours are of the queries that have equally many, a row for each query."""
    counts = np.diff(indptr)
    order = np.argsort(counts, kind="stable")
    for members in np.split(order, 1 + np.flatnonzero(np.diff(counts[order]))):
        if count := counts[members[0]]:
            yield indptr[members, None] + np.arange(count)


def _custom_weights(distances: Floats, function: Callable[[Floats], Any]) -> Floats:
    weights = np.asarray(function(distances), dtype=np.float64, order="C")
    if weights.shape != distances.shape:
        raise ValueError(
            f"The weights function must return an array of its argument's shape, "
            f"{distances.shape}, not {weights.shape}"
        )
    if not weights.min() >= 0:
        raise ValueError("The weights function returned a negative weight or NaN")
    infinite = np.isinf(weights)
    if infinite.any():
        weights = np.where(infinite.any(axis=1, keepdims=True), infinite, weights)
    return below_two(weights)


class Electorate(NamedTuple):
    """The training rows as voters on one output. Only the first two fields are required."""

    codes: Array
    n_classes: int
    #: Multiplies each row's vote.
    row_weights: Floats | None = None
    #: Divides each class's total. Multiplying by a rounded reciprocal would break exact ties.
    class_divisors: Floats | None = None
    #: Each class's number of rows, if smaller classes are to consult fewer neighbours.
    class_sizes: Indices | None = None

    def winners(
        self,
        neighbors: Indices,
        weights: Floats | None = None,
        rows: RowNumbers | None = None,
        indptr: Indices | None = None,
    ) -> Codes:
        """The class that wins each query's vote. A tie, or no neighbour, gives the first class."""
        out = np.zeros(len(neighbors) if indptr is None else len(indptr) - 1, np.int32)
        labels, weights, divisors = self._ballots(neighbors, weights)
        vacant = tally.leaders(labels, weights, divisors, indptr, self.n_classes, False, out)
        if vacant >= 0:
            raise _no_weight(vacant, rows)
        return out

    def running_winners(self, neighbors: Indices, weights: Floats | None = None) -> Codes | None:
        """In column ``j``, the winners among the first ``j + 1`` neighbours, from one pass.

        None if one pass cannot tell: quotas change with k, and a vote of no weight has no winner.
        """
        if self.class_sizes is not None:
            return None
        out = np.empty(neighbors.shape, np.int32)
        vacant = tally.leaders(*self._ballots(neighbors, weights), None, self.n_classes, True, out)
        return out if vacant < 0 else None

    def shares(
        self,
        neighbors: Indices,
        weights: Floats | None = None,
        rows: RowNumbers | None = None,
        indptr: Indices | None = None,
        out: Floats | None = None,
    ) -> Floats:
        """Each class's probability for each query. ``out``, which ``indptr`` needs, holds zeros."""
        if out is None:
            out = np.zeros((len(neighbors), self.n_classes))
        labels, weights, divisors = self._ballots(neighbors, weights)
        vacant = tally.shares(labels, weights, divisors, indptr, self.n_classes, out)
        if vacant >= 0:
            raise _no_weight(vacant, rows)
        return out

    def _ballots(
        self, neighbors: Indices, weights: Floats | None
    ) -> tuple[Array, Floats | None, Floats | None]:
        """The labels, weights and divisors that the tally adds up."""
        codes, _, row_weights, class_divisors, class_sizes = self
        labels = codes.take(neighbors)
        if weights is not None or row_weights is not None:
            weights = _with_row_weights(weights, row_weights, neighbors)
        divisors = None if class_divisors is None else class_divisors.take(labels)
        if class_sizes is not None:
            return labels, *_within_quotas(labels, weights, divisors, class_sizes)
        return labels, weights, divisors


def electorate(
    classes: Array,
    codes: Array,
    sample_weight: Floats | None = None,
    class_weight: str | Mapping[Any, float] | None = None,
    class_k: str = "fixed",
) -> Electorate:
    """The voters that a classifier's parameters describe."""
    row_weights, divisors, sizes = sample_weight, None, None
    if isinstance(class_weight, Mapping):
        row_weights = _listed_class_weights(classes, class_weight).take(codes)
        if sample_weight is not None:
            row_weights *= sample_weight
        if not row_weights.any():
            raise ValueError("class_weight makes the weight of every row zero")
    elif class_weight is not None:
        if not isinstance(class_weight, str) or class_weight != "balanced":
            raise ValueError(f"class_weight must be 'balanced' or a dict, got {class_weight!r}")
        totals = np.bincount(codes, sample_weight, len(classes))
        divisors = np.where(totals > 0, totals, 1.0)
    if require_choice(class_k, "class_k", ("fixed", "proportional")) == "proportional":
        voting = codes if sample_weight is None else codes[sample_weight > 0]
        sizes = np.bincount(voting, minlength=len(classes))
    # Neighbours are scattered over the rows, so their labels come sooner from a smaller table.
    compact = codes.astype(np.uint8, copy=False) if len(classes) <= 256 else codes
    return Electorate(compact, len(classes), row_weights, divisors, sizes)


def _listed_class_weights(classes: Array, class_weight: Mapping[Any, float]) -> Floats:
    names = list(classes) if classes.dtype.kind in "mM" else classes.tolist()
    # A fold may lack a listed class, so a strange key is an error only beside an unlisted class.
    strangers = set(class_weight) - set(names)
    unlisted = [name for name in names if name not in class_weight]
    if strangers and unlisted:
        raise ValueError(
            f"The classes {unlisted} are not in class_weight, whose keys "
            f"{sorted(strangers, key=repr)} are not in y"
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
    consulted = np.take_along_axis(weights.cumsum(axis=1), quotas - 1, axis=1)
    return weights * counted, np.where(consulted > 0, consulted, 1.0)


class Responses(NamedTuple):
    """The training rows as sources of a weighted mean."""

    #: One column for each output.
    values: Floats
    row_weights: Floats | None = None

    def means(
        self,
        neighbors: Indices,
        weights: Floats | None = None,
        rows: RowNumbers | None = None,
        indptr: Indices | None = None,
        outputs: Sequence[Floats] = (),
    ) -> Floats:
        """Each query's mean response, a column for each output, in ``outputs[0]`` if given."""
        out = outputs[0] if outputs else np.empty((len(neighbors), self.values.shape[1]))
        vacant = self._average(neighbors, weights, indptr, False, out)
        if vacant >= 0:
            raise _no_weight(vacant, rows)
        return out

    def running_means(self, neighbors: Indices, weights: Floats | None = None) -> Floats | None:
        """At ``[:, j]``, the means of the first ``j + 1`` neighbours; None if one has no weight."""
        out = np.empty((*neighbors.shape, self.values.shape[1]))
        return out if self._average(neighbors, weights, None, True, out) < 0 else None

    def _average(
        self,
        neighbors: Indices,
        weights: Floats | None,
        indptr: Indices | None,
        running: bool,
        out: Floats,
    ) -> int:
        values, row_weights = self
        weights = _with_row_weights(weights, row_weights, neighbors)
        responses = values.take(neighbors, 0)
        return tally.means(responses, weights, indptr, values.shape[1], running, out)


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


def _no_weight(position: int, rows: RowNumbers | None) -> ValueError:
    where = "" if rows is None else f" The first is row {rows[position]}."
    return ValueError(
        "All neighbors of some sample is getting zero weights. Please modify 'weights' to avoid "
        f"this case if you are using a user-defined function, or else 'class_weight'.{where}"
    )
