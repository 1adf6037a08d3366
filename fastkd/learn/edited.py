"""Editing: removing the training rows that their neighbours contradict."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastkd._index.threads import worker_count
from fastkd._input.arrays import Bools, Indices
from fastkd.learn.chunks import chunk_rows, run_chunks, split
from fastkd.learn.parameters import require_rows
from fastkd.learn.sampler import Sampler
from fastkd.learn.targets import Codes
from fastkd.learn.validation import (
    Table,
    require_choice,
    take_rows,
)
from fastkd.learn.voting import Electorate
from fastkd.search.index import Index


class EditedNearestNeighbors(Sampler):
    """Remove the training rows whose labels their neighbours contradict.

    Parameters
    ----------
    n_neighbors : int, default=3
        How many other rows vote on each row. A tie goes to the first class. Tomek's method
        always consults one.
    method : {"wilson", "repeated", "tomek"}, default="wilson"
        ``"wilson"`` removes together all the rows that lose their vote, and ``"repeated"`` does
        so until none loses. ``"tomek"`` removes both rows of each pair of mutual nearest
        neighbours with different labels.
    keep_classes : bool, default=True
        A class that would lose all of its remaining rows keeps them.
    metric, metric_params, n_jobs, verbose
        As in `KNeighborsClassifier`, but for ``"precomputed"``. A metric that learns from the
        data does so once, from all the rows.

    Attributes
    ----------
    sample_indices_ : ndarray
        The numbers of the rows kept, ascending.

    Examples
    --------
    >>> from fastkd import EditedNearestNeighbors
    >>> X = [[0], [1], [2], [3], [10], [11], [12]]
    >>> _, y = EditedNearestNeighbors().fit_resample(X, list("abaabbb"))
    >>> "".join(y)
    'aaabbb'
    """

    def __init__(
        self,
        n_neighbors: int = 3,
        method: str = "wilson",
        *,
        keep_classes: bool = True,
        metric: str = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.method = method
        self.keep_classes = keep_classes
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _select(self, X: Table, codes: Codes, n_classes: int) -> Indices:
        method = require_choice(self.method, "method", ("wilson", "repeated", "tomek"))
        wanted = 1 if method == "tomek" else self.n_neighbors
        k = require_rows(wanted, "n_neighbors", len(codes), own_row=True)
        if self.metric == "precomputed":
            raise ValueError("Editing returns rows of features, so metric cannot be 'precomputed'")
        workers = worker_count(self.n_jobs)
        index = Index(X, self.metric, metric_params=self.metric_params, workers=workers)
        rows = index.data()
        removed = np.zeros(len(codes), bool)
        neighbors = self._nearest_others(index, rows, np.arange(len(codes)), k)
        while True:
            if method == "tomek":
                losers = _in_tomek_links(neighbors[:, 0], codes)
            else:
                losers = Electorate(codes, n_classes).winners(neighbors) != codes
                losers &= ~removed
            if self.keep_classes:
                survivors = np.bincount(codes[~(removed | losers)], minlength=n_classes)
                losers &= survivors[codes] > 0
            removed |= losers
            kept = np.flatnonzero(~removed)
            if method != "repeated" or not losers.any() or len(kept) < 2:
                return kept
            # Only a row that lost a neighbour can see its vote change.
            bereft = kept[losers[neighbors[kept]].any(axis=1)]
            if not len(bereft):
                return kept
            k = min(k, len(kept) - 1)
            neighbors = neighbors[:, :k]
            index = Index(rows, index.metric, workers=workers, hidden=removed)
            neighbors[bereft] = self._nearest_others(index, rows, bereft, k)

    def _nearest_others(self, index: Index, X: Table, rows: Indices, k: int) -> Indices:
        def search(chunk: slice, workers: int) -> Indices:
            own = rows[chunk]
            queries = take_rows(X, own)
            return index.nearest(
                queries, k, workers=workers, own_rows=own, distances=False, first_row=chunk.start
            )[1]

        workers = worker_count(self.n_jobs)
        chunks = split(len(rows), chunk_rows(X, 8 * k), workers, self.verbose)
        return np.concatenate(run_chunks(search, chunks, workers, self.verbose, "Editing"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _in_tomek_links(nearest: Indices, codes: Codes) -> Bools:
    mutual = nearest[nearest] == np.arange(len(nearest))
    linked: Bools = mutual & (codes[nearest] != codes)
    return linked
