"""From neighbours to a verdict: what each vote is worth, and who wins.

Everything here works on a block of queries that have the same number of neighbours, nearest first.
``rows`` gives those queries' numbers, for error messages.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastkd.learn import _tally
from fastkd.learn.targets import Codes
from fastkd.learn.validation import Array, below_two, require_choice, require_real
from fastkd.search.arrays import Floats, Indices

Weighting: TypeAlias = str | Callable[[Floats], Any] | None
RowNumbers: TypeAlias = range | Indices

_POWERS = {"uniform": 0, "distance": 1, "distance_squared": 2}


def needs_distances(weighting: Weighting) -> bool:
    """Whether votes depend on distance. Raises if ``weighting`` is not a valid ``weights``."""
    if weighting is None or weighting == "uniform":
        return False
    return callable(weighting) or bool(require_choice(weighting, "weights", _POWERS))


def distance_weights(distances: Floats, weighting: Weighting) -> Floats | None:
    """Each neighbour's weight by its distance, or None if all are equal."""
    if weighting is None or weighting == "uniform":
        return None
    if callable(weighting):
        return _custom_weights(distances, weighting)
    # Relative to the nearest, a weight cannot overflow. If that one is at distance 0, the
    # quotients are 0/0 for the exact matches, which fmin turns into 1, and 0 for the others.
    with np.errstate(invalid="ignore", under="ignore"):
        weights: Floats = distances[:, :1] / distances
        np.fmin(weights, 1.0, out=weights)
        return weights if _POWERS[weighting] == 1 else np.square(weights, out=weights)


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

    codes: Codes
    n_classes: int
    #: Multiplies each row's vote.
    row_weights: Floats | None = None
    #: Divides each class's total. Multiplying by a rounded reciprocal would break exact ties.
    class_divisors: Floats | None = None
    #: Each class's number of rows, if smaller classes are to consult fewer neighbours.
    class_sizes: Indices | None = None

    def winners(
        self, neighbors: Indices, weights: Floats | None = None, rows: RowNumbers | None = None
    ) -> Codes:
        """The class that wins each query's vote. A tie goes to the first class."""
        out = np.empty((len(neighbors), 1), np.int32)
        vacant = _tally.leaders(*self._ballots(neighbors, weights), self.n_classes, out)
        if vacant >= 0:
            raise _no_weight(vacant, rows)
        return out.ravel()

    def running_winners(self, neighbors: Indices, weights: Floats | None = None) -> Codes | None:
        """In column ``j``, the winners among the first ``j + 1`` neighbours, from one pass.

        None if one pass cannot tell: quotas change with k, and a vote of no weight has no winner.
        """
        if self.class_sizes is not None:
            return None
        out = np.empty(neighbors.shape, np.int32)
        vacant = _tally.leaders(*self._ballots(neighbors, weights), self.n_classes, out)
        return out if vacant < 0 else None

    def shares(
        self,
        neighbors: Indices,
        weights: Floats | None = None,
        rows: RowNumbers | None = None,
        out: Floats | None = None,
    ) -> Floats:
        """Each class's probability for each query. ``out``, if given, must hold zeros."""
        if out is None:
            out = np.zeros((len(neighbors), self.n_classes))
        vacant = _tally.shares(*self._ballots(neighbors, weights), out)
        if vacant >= 0:
            raise _no_weight(vacant, rows)
        return out

    def _ballots(
        self, neighbors: Indices, weights: Floats | None
    ) -> tuple[Codes, Floats | None, Floats | None]:
        """The labels, weights and divisors that the tally adds up."""
        labels = self.codes.take(neighbors)
        if weights is not None or self.row_weights is not None:
            weights = _with_row_weights(weights, self.row_weights, neighbors)
        divisors = None if self.class_divisors is None else self.class_divisors.take(labels)
        if self.class_sizes is not None:
            return labels, *_within_quotas(labels, weights, divisors, self.class_sizes)
        return labels, weights, divisors


def electorate(
    classes: Array,
    codes: Codes,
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
    return Electorate(codes, len(classes), row_weights, divisors, sizes)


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
    labels: Codes, weights: Floats | None, divisors: Floats | None, class_sizes: Indices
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
        out: Floats | None = None,
    ) -> Floats:
        """Each query's mean response, one column for each output."""
        if out is None:
            out = np.empty((len(neighbors), self.values.shape[1]))
        weights = _with_row_weights(weights, self.row_weights, neighbors)
        vacant = _tally.means(self.values, np.ascontiguousarray(neighbors), weights, out[:, None])
        if vacant >= 0:
            raise _no_weight(vacant, rows)
        return out

    def running_means(self, neighbors: Indices, weights: Floats | None = None) -> Floats | None:
        """At ``[:, j]``, the means over the first ``j + 1`` neighbours; None if one has no weight."""
        out = np.empty((*neighbors.shape, self.values.shape[1]))
        weights = _with_row_weights(weights, self.row_weights, neighbors)
        return out if _tally.means(self.values, neighbors, weights, out) < 0 else None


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
