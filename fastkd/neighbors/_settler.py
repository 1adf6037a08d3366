"""Settling queries: proving how their votes end, without finding their neighbours.

``csrc/settle/`` makes the proofs. This module says when they apply, and when they are worth trying.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from fastkd import _core
from fastkd._core import settle
from fastkd._index import threads
from fastkd._index.engines.tree import Tree, spatial_order
from fastkd._index.images import sample_numbers
from fastkd._index.index import Index
from fastkd._index.request import NEAREST, NO_FILTER, Request
from fastkd._index.searchers.zero_vectors import find_zero_vectors
from fastkd._input.arrays import Array, Bools, Indices, Points
from fastkd.neighbors._targets import Classes

#: A smaller batch is searched, since planning would take longer than it saves.
FEWEST_QUERIES = 2**13
#: So is one with more training rows than this for each query, since settling reads every row.
MOST_ROWS_A_QUERY = 16
# The plan is made from this many queries, and this many neighbours of each.
_SAMPLE, _SAMPLE_K = 64, 5
_PARTS_A_THREAD = 4
_PART_SIZE = 2**12
# A run is `settle.RUN` consecutive queries. Runs are tried as balls if the typical one spans less
# than this share of the distance between two sampled queries.
_NARROW_RUN = 1 / 16
# The proof for a run may take as long as this many searches.
_RUN_WORTH = 3
# A score is a weight over a sum of weights, and from this weight up it cannot underflow to 0.
_SMALLEST_WEIGHT = 2.0**-900


def has_proof(index: object, outputs: Sequence[Classes], request: Request) -> bool:
    """Whether a proof gives just what a search and a vote would, where that could not raise."""
    return (
        isinstance(index, Index)
        and isinstance(tree := index.engine, Tree)
        and index.metric.definition.is_norm
        and index.metric.kernel.norm in (_core.L1, _core.L2, _core.LINF)
        and request.filter is NO_FILTER
        and request.k <= settle.LARGEST_K
        and tree.n_columns <= settle.MOST_COLUMNS
        and tree.n_rows == index.n_visible  # zero vectors are kept outside the tree
        and tree.core.largest_coordinate() < 2.0 ** _largest_exponent(index)
        and all(_every_row_counts(classes, index.hidden) for classes in outputs)
    )


class _Rule(NamedTuple):
    """How the vote of one output is decided. See ``kd_vote``."""

    quorum: int
    equal_votes: bool
    #: Where a smaller share of a query's neighbours agree, a search is quicker.
    least_agreement: float


class _Plan(NamedTuple):
    """What a sample says of a chunk of queries."""

    #: See ``kd_vote``.
    scale: float
    #: The nanoseconds that a search would take for one query.
    worth: float
    #: Whether consecutive queries lie close together.
    has_runs: bool


class Settler:
    """Settles the queries of one call, for which ``has_proof`` holds. Threads may share it.

    It writes each class's share of the vote if ``shares`` is true, and otherwise the winner.
    """

    def __init__(
        self, index: Index, outputs: Sequence[Classes], request: Request, shares: bool
    ) -> None:
        self._index, self._tree = index, cast(Tree, index.engine)
        self._outputs, self._request, self._shares = outputs, request, shares
        visible = slice(None) if index.hidden is None else ~index.hidden
        self._labels = [classes.labels[visible] for classes in outputs]
        self._rules = [_rule_for(classes, request, shares) for classes in outputs]
        self._cores: list[settle.VoteCore] = []

    def write(self, queries: Points, out: Sequence[Array], workers: int) -> Indices | None:
        """Write the outcomes that can be proved, in an array for each output.

        Returns the other queries, whose places may hold anything; or None if it wrote nothing.
        """
        metric = self._index.metric
        if len(queries) < max(FEWEST_QUERIES, self._tree.n_rows / MOST_ROWS_A_QUERY):
            return None
        images = metric.transform.of_queries(queries, workers) if metric.transform else queries
        winners = np.full((len(out), len(images)), settle.UNSETTLED, np.int32)
        try:
            if (plan := self._plan(images)) is None:
                return None
            self._prove(images, plan, winners, out, workers)
        except (_core.NotFiniteError, _core.DistanceOverflowError):
            # Only a search can say whether this is the caller's error, and in which row.
            return np.arange(len(images))
        unsettled = _unsettled(winners)
        if metric.definition.angular and (zero := find_zero_vectors(images)) is not None:
            unsettled |= zero  # a zero vector is not where its image is
        if not self._shares:
            for classes, labels, names in zip(self._outputs, winners, out):
                classes.names.take(labels, out=names, mode="clip")
        return np.flatnonzero(unsettled)

    def _plan(self, images: Points) -> _Plan | None:
        """How to settle these queries, or None if searching for them all would be quicker."""
        numbers = sample_numbers(len(images) - settle.RUN, _SAMPLE)
        sample = images[numbers]
        if not (worth := self._worth(sample, len(images))):
            return None
        # Proofs are made in float32, on coordinates that a power of two has brought near 1.
        most = _largest_exponent(self._index) - 100
        exponent = math.frexp(_typical_size(sample))[1]
        with np.errstate(all="ignore"):
            run = _typical_size(images[numbers + settle.RUN - 1] - sample)
            has_runs = run < _NARROW_RUN * _typical_size(np.diff(sample, axis=0))
        return _Plan(2.0 ** -max(-most, min(exponent, most)), worth, has_runs)

    def _worth(self, sample: Points, n_queries: int) -> float:
        """The nanoseconds that a search takes for one query, or 0 if settling would take longer.

        The constants were fitted on one to nine columns, with clean and with random labels.
        """
        tree, kernel, k = self._tree, self._index.metric.kernel, self._request.k
        request = Request(NEAREST, sample, min(_SAMPLE_K, tree.n_rows), kernel=kernel)
        neighbors, distances = tree.search(request)[:2]
        agrees = np.all([y[neighbors] == y[neighbors[:, -1:]] for y in self._labels], axis=0)
        agreement = agrees.mean()
        # Rows that tie are ranked by their numbers, of which a proof knows nothing.
        has_tie = ((distances == distances[:, -1:]) & ~agrees).any(axis=1)
        if agreement < max(rule.least_agreement for rule in self._rules) or has_tie.mean() > 0.5:
            return 0
        # Settling pays by sharing work among nearby queries, so it needs enough of them for each
        # row. It needs more where neighbours disagree, and where a search visits many rows. The
        # latter hardly matters if nearly all neighbours agree.
        visited = tree.work(sample, k, kernel) / sample.size
        needed = max(visited / (400 + 24 * k), 1 / 4) ** 2
        if agreement > 0.97:
            needed = min(needed, 1 / 2)
        density = n_queries / tree.n_rows / len(self._labels) ** 2
        return 40 + 12 * k + 0.4 * visited if density * agreement**2.5 >= needed else 0

    def _prove(
        self, images: Points, plan: _Plan, winners: Array, out: Sequence[Array], workers: int
    ) -> None:
        """Try whole runs of queries, and then each query that is left."""
        self._cores = self._cores or [
            *map(self._core_for, self._outputs, self._labels, self._rules)
        ]

        def try_points(points: Points, radii: Array | None, order: Array, worth: float) -> None:
            def try_part(part: Array, poll: threads.Poll) -> None:
                for core, labels, output in zip(self._cores, winners, out):
                    shares = output if self._shares else None
                    core.settle(points, radii, part, plan.scale, worth, labels, shares, poll)

            n_parts = (
                1 if workers == 1 else min(_PARTS_A_THREAD * workers, len(order) // _PART_SIZE)
            )
            threads.run(try_part, np.array_split(order, n_parts or 1), workers)

        worth = plan.worth / len(out)
        if not plan.has_runs:
            try_points(images, None, spatial_order(images, workers), worth)
            return
        middles, radii = settle.enclose_runs(images, self._index.metric.kernel.norm, plan.scale)
        try_points(middles, radii, spatial_order(middles, workers), _RUN_WORTH * worth)
        if len(left := np.flatnonzero(_unsettled(winners)).astype(np.int32)):
            order = spatial_order(images.take(left, axis=0), workers)
            try_points(images, None, left.take(order), worth)

    def _core_for(self, classes: Classes, labels: Array, rule: _Rule) -> settle.VoteCore:
        return settle.VoteCore(
            self._tree.core,
            labels,
            len(classes.names),
            self._index.metric.kernel.norm,
            2.0 ** _largest_exponent(self._index),
            self._request.k,
            rule.quorum,
            rule.equal_votes,
            threads.poll,
        )


def _rule_for(classes: Classes, request: Request, shares: bool) -> _Rule:
    """Equal votes need only be counted, and a majority of them wins.

    Weighted votes are settled only where all k neighbours agree. The winner's share is then a sum
    divided by the same sum, which is exactly 1.
    """
    k = request.k
    if request.distances or not classes.has_equal_votes:
        return _Rule(k, False, 0.85)
    return _Rule(k, True, 0.7) if shares or k <= 2 else _Rule(k // 2 + 1, True, 0.33)


def _largest_exponent(index: Index) -> int:
    """Between coordinates below this power of two, no distance that a search reports overflows."""
    return 500 if index.metric.kernel.squared else 1000


def _every_row_counts(classes: Classes, hidden: Bools | None) -> bool:
    """Whether any neighbours that all agree have some weight, as they need to win."""
    weights, visible = classes.row_weights, True if hidden is None else ~hidden
    return weights is None or bool(weights.min(where=visible, initial=1) >= _SMALLEST_WEIGHT)


def _unsettled(winners: Array) -> Bools:
    """Which queries lack a winner in some output."""
    lowest = winners[0] if len(winners) == 1 else winners.min(axis=0)
    return np.asarray(lowest == settle.UNSETTLED)


def _typical_size(vectors: Array) -> float:
    """The median of the rows' largest magnitudes."""
    return float(np.sort(np.abs(vectors).max(axis=1))[len(vectors) // 2])
