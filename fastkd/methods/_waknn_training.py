"""Learning WAkNN's feature weights: a start, and then sweeps for as long as they help."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastkd._core.waknn import Shortlists
from fastkd._index.batches import search_whole
from fastkd._index.index import Index
from fastkd._index.metrics.metric import Metric
from fastkd._index.progress import progress
from fastkd._index.request import NEAREST, Answer, Filter, Request
from fastkd._input.arrays import Array, Bools, Floats, Indices
from fastkd._input.sparse import SparseRows
from fastkd._input.table import Rows, Table
from fastkd._input.targets import below_two
from fastkd.methods._feature_weights import STARTS, likeliest_first
from fastkd.neighbors._targets import Classes

# During a sweep, a row's k nearest are sought among this many times k rows.
_SHORTLIST_FACTOR = 3
# A similarity below this is the rounding of 1 - distance.
_NOISE = 1e-12


class Training(NamedTuple):
    """The rows that weights are tuned on, and those held out to judge them."""

    rows: Rows
    classes: Classes
    held_rows: Rows
    held_labels: Array
    k: int
    workers: int
    verbose: bool

    def choose_start(self, init: str) -> tuple[str, Floats, Bools]:
        """A start's name, its weights, and which held-out rows it gets right."""
        rows, labels = entries(self.rows), self.classes.labels
        first, *rivals = likeliest_first(rows) if init == "auto" else [init]
        weights = STARTS[first](rows, labels)
        best = first, weights, self._held_out_right(weights)
        for name in rivals:
            weights = STARTS[name](rows, labels)
            if _clearly_better(right := self._held_out_right(weights), best[2]):
                best = name, weights, right
        return best

    def improve(self, start: Floats, right: Bools, max_iter: int) -> tuple[Floats, dict[str, Any]]:
        """The factors to adopt, and the attributes that tell how they were found.

        ``right`` says which held-out rows the weights ``start`` get right.
        """
        adopted = factors = np.ones(len(start))
        adopted_right = right
        shortlists = self._shortlists(start)
        history = [shortlists.objective]
        n_iter = best_iter = 0
        while n_iter < max_iter:
            n_iter += 1
            factors = factors * self._sweep(shortlists, start * factors, n_iter)
            shortlists = self._shortlists(start * factors)
            if shortlists.objective <= history[-1]:
                break
            history.append(shortlists.objective)
            before, right = right, self._held_out_right(start * factors)
            if not len(right) or _clearly_better(right, adopted_right):
                adopted, adopted_right, best_iter = factors, right, n_iter
            elif right.sum() <= before.sum():
                break
        record = {"n_iter_": n_iter, "best_iter_": best_iter}
        return adopted, record | {"objective_history_": np.array(history)}

    def _sweep(self, shortlists: Shortlists, weights: Floats, number: int) -> Floats:
        """Each feature's factor, after one step on each in turn."""
        rows = entries(weighted(self.rows, weights))
        entry_rows = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
        values = _at_unit_length(rows.values, entry_rows, rows.shape[0])
        by_column = np.argsort(rows.columns, kind="stable")
        entry_rows, values = entry_rows[by_column], values[by_column]
        counts = np.bincount(rows.columns, minlength=rows.shape[1])
        ends, features = counts.cumsum(), np.flatnonzero(counts)
        factors = np.ones(rows.shape[1])
        with progress(self.verbose, len(features), f"Sweep {number}", "features") as advance:
            for feature in features:
                column = slice(ends[feature] - counts[feature], ends[feature])
                factors[feature] = shortlists.step(entry_rows[column], values[column])
                if advance:
                    advance(1)
        return factors

    def _shortlists(self, weights: Floats) -> Shortlists:
        # A lone row is padded with itself, to no effect: nothing is gained by rescaling.
        labels = self.classes.labels
        length = min(_SHORTLIST_FACTOR * self.k, len(labels) - 1)
        own_rows = np.arange(len(labels)) if length else None
        found = self._search(self.rows, weights, length or 1, own_rows)
        return Shortlists(found.indices, _similarities(found.distances), labels, self.k)

    def _held_out_right(self, weights: Floats) -> Bools:
        if not len(self.held_labels):
            return np.zeros(0, bool)
        found = self._search(self.held_rows, weights, min(self.k, self.rows.shape[0]), None)
        winners = self.classes.winners(found.indices, vote_weights(found.distances))
        right: Bools = winners == self.held_labels
        return right

    def _search(self, queries: Rows, weights: Floats, k: int, own_rows: Indices | None) -> Answer:
        index = weighted_index(self.rows, weights, self.workers)
        request = Request(NEAREST, k=k, filter=Filter(own_rows=own_rows), workers=self.workers)
        with progress(self.verbose, queries.shape[0], "Searching") as advance:
            return search_whole(index, Table(weighted(queries, weights)), request, advance)


def weighted_index(rows: Rows, weights: Floats, workers: int) -> Index:
    """A cosine index of the rows, with each column times its weight."""
    return Index(weighted(rows, weights), Metric.learn(rows, "cosine"), workers=workers)


def weighted(rows: Rows, weights: Floats) -> Rows:
    """The rows, with each column in proportion to its weight."""
    # Only ratios matter to a cosine. With no weight above 1, no product overflows.
    weights = below_two(weights) / 2
    if isinstance(rows, SparseRows):
        return SparseRows(
            rows.indptr, rows.columns, rows.values * weights[rows.columns], rows.shape
        )
    return rows * weights


def entries(rows: Rows) -> SparseRows:
    """The rows in sparse form."""
    return rows if isinstance(rows, SparseRows) else SparseRows.from_dense(rows)


def _clearly_better(right: Bools, rival_right: Bools) -> bool:
    """A sign test at two standard errors, on the rows where the two differ."""
    won, lost = int((right & ~rival_right).sum()), int((rival_right & ~right).sum())
    return won - lost > 2 * math.sqrt(won + lost)


def vote_weights(distances: Floats) -> Floats:
    """The similarities, with none below 0; or ones for a query that has only zeros."""
    weights = _similarities(distances).clip(0)
    weights[weights[:, 0] == 0] = 1
    return weights


def _similarities(distances: Floats) -> Floats:
    similarities = 1 - distances
    similarities[np.abs(similarities) < _NOISE] = 0
    return similarities


def _at_unit_length(values: Floats, rows: Indices, n_rows: int) -> Floats:
    """``values``, scaled so that those of each row have length 1 or stay zero."""
    largest = np.full(n_rows, np.finfo(np.float64).tiny)
    np.maximum.at(largest, rows, np.abs(values))
    values = values / largest[rows]
    lengths = np.sqrt(np.bincount(rows, values * values, n_rows))
    return values / np.where(lengths > 0, lengths, 1.0)[rows]
