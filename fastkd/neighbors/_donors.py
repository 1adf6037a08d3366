"""The training rows of an imputer. A gap's donors are the nearest rows that have its column."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastkd._index.batches import at_rows
from fastkd._index.index import Index
from fastkd._index.metrics.metric import Metric
from fastkd._index.request import NEAREST, Request, offsets
from fastkd._input.arrays import Bools, Floats, Indices, Points
from fastkd.neighbors._targets import Responses
from fastkd.neighbors._weights import Weighting, distance_weights

_NEIGHBOURS_PER_CHUNK = 1 << 21
# The first search grows as a column gets rarer, until this share of the rows has it. The gaps of a
# still rarer column are left to the second search.
_RAREST_SHARE = 1 / 8
_FEWEST_QUERIES_FOR_BOXES = 256


class Donors:
    """Estimates missing values from ``rows``, under ``function`` or else ``nan_euclidean``.

    One search finds a few more than k neighbours for each query, and those usually include k donors
    for every one of its gaps. The other gaps get a second search, among the rows with their column.
    """

    def __init__(self, rows: Points, function: Callable[..., float] | None) -> None:
        name = "nan_euclidean" if function is None else "function with gaps"
        options = {"function": function, "arguments": {}} if function else {}
        self._rows, self._metric = rows, Metric(name, 2.0, rows.shape[1], options=options)
        self._index = Index(rows, self._metric)
        present = ~np.isnan(rows)
        counts = present.sum(axis=0)
        self._shares = counts / len(rows)
        self._means: Any = np.sum(
            rows / np.maximum(counts, 1), axis=0, dtype=np.float64, where=present
        )

    def estimates(
        self, queries: Points, missing: Bools, k: int, weighting: Weighting, workers: int
    ) -> Floats:
        """A value for each of ``queries[missing]``. In a column that no row has, it is 0."""
        gap_rows, columns = missing.nonzero()
        estimates: Floats = self._means[columns]

        def fill(index: Index, gaps: Indices, n_found: int) -> Indices:
            """Estimate some gaps from so many neighbours, and return those that need more."""
            lacking = [gaps[:0]]
            step = _NEIGHBOURS_PER_CHUNK // n_found + 1
            for part in (gaps[start : start + step] for start in range(0, len(gaps), step)):
                searched, places = np.unique(gap_rows[part], return_inverse=True)
                request = Request(NEAREST, queries[searched], n_found, workers=workers)
                answer = at_rows(searched, index.search, request)
                found = answer.indices[places], answer.distances[places]
                arguments = *found, columns, part, k, weighting, estimates
                enough = at_rows(gap_rows[part], self._average, *arguments)
                lacking.append(part[~enough])
            return np.concatenate(lacking)

        k = min(k, len(self._rows))
        gaps = np.flatnonzero(self._shares[columns] > 0)
        share = max(self._shares[columns[gaps]].min(initial=1), _RAREST_SHARE)
        n_found = min(math.ceil((k + 2 * math.sqrt(k) + 2) / share), len(self._rows))
        gaps = fill(self._index, gaps, n_found)
        gaps = gaps[columns[gaps].argsort(kind="stable")]
        numbers, starts = np.unique(columns[gaps], return_index=True)
        for column, of_column in zip(numbers, np.split(gaps, starts[1:])):
            algorithm = "auto" if len(of_column) >= _FEWEST_QUERIES_FOR_BOXES else "brute"
            hidden = np.isnan(self._rows[:, column])
            fill(Index(self._rows, self._metric, algorithm, hidden, workers), of_column, k)
        return estimates

    def _average(
        self,
        neighbors: Indices,
        distances: Floats,
        columns: Indices,
        gaps: Indices,
        k: int,
        weighting: Weighting,
        estimates: Floats,
    ) -> Bools:
        """Estimate those ``gaps`` whose neighbours include all their donors, and say which."""
        n_rows = len(self._rows)
        values = self._rows[np.minimum(neighbors, n_rows - 1), columns[gaps, None]]
        is_donor = (neighbors < n_rows) & ~np.isnan(values)
        ranks = is_donor.cumsum(axis=1)
        found_all = (neighbors[:, -1] == n_rows) | (neighbors.shape[1] == n_rows)
        enough: Bools = (ranks[:, -1] >= k) | found_all
        chosen = is_donor & (ranks <= k) & enough[:, None]
        indptr = offsets(chosen.sum(axis=1))
        means: Any = estimates[gaps]  # a gap without donors keeps its column's mean
        weights = distance_weights(distances[chosen], weighting, indptr)
        Responses(values[chosen].astype(np.float64)).means(
            np.arange(indptr[-1]), weights, indptr, means
        )
        estimates[gaps] = means
        return enough
