"""Editing: removing the training rows that their neighbours contradict."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastkd._docstrings import public
from fastkd._index.batches import search_whole
from fastkd._index.index import Index
from fastkd._index.metrics.metric import Metric, training_table
from fastkd._index.metrics.table import takes_missing
from fastkd._index.progress import progress
from fastkd._index.request import NEAREST, Filter, Request
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Array, Bools, Indices
from fastkd._input.parameters import require_choice, require_count
from fastkd._input.table import Rows, Table
from fastkd.methods._sampler import Sampler
from fastkd.neighbors._targets import Classes
from fastkd.neighbors._voting import require_unpadded


@public("fastkd")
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
    metric : str, default="euclidean"
        Any metric of `KNeighborsClassifier` but ``"precomputed"``. One that learns from the data
        does so once, from all the rows.
    $metric_params $n_jobs $verbose

    Attributes
    ----------
    sample_indices_ : ndarray
        The numbers of the rows kept, ascending.
    $features_in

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

    def _training_table(self, X: Any) -> Table:
        return training_table(X, self.metric, 2, self.metric_params)

    def _select(self, X: Table, classes: Classes) -> Indices:
        labels = classes.labels
        method = require_choice(self.method, "method", ("wilson", "repeated", "tomek"))
        wanted = 1 if method == "tomek" else self.n_neighbors
        k = require_count(wanted, "n_neighbors", len(labels), "n_samples", spare=True)
        if self.metric == "precomputed":
            raise ValueError("Editing returns rows of features, so metric cannot be 'precomputed'")
        workers = worker_count(self.n_jobs)
        rows = X.read_to_index()
        metric = Metric.learn(
            rows, self.metric, metric_params=self.metric_params, encoding=X.encoding
        )
        index = Index(rows, metric, workers=workers)
        removed = np.zeros(len(labels), bool)
        neighbors = self._nearest_others(index, rows, np.arange(len(labels)), k)
        while True:
            if method == "tomek":
                losers = _in_tomek_links(neighbors[:, 0], labels)
            else:
                losers = classes.winners(neighbors) != labels
                losers &= ~removed
            if self.keep_classes:
                survivors = np.bincount(labels[~(removed | losers)], minlength=len(classes.names))
                losers &= survivors[labels] > 0
            removed |= losers
            kept = np.flatnonzero(~removed)
            if method != "repeated" or not losers.any() or len(kept) < 2:
                return kept
            # Only a row that lost a neighbour can see its vote change.
            affected = kept[losers[neighbors[kept]].any(axis=1)]
            if not len(affected):
                return kept
            k = min(k, len(kept) - 1)
            neighbors = neighbors[:, :k]
            index = Index(rows, metric, workers=workers, hidden=removed)
            neighbors[affected] = self._nearest_others(index, rows, affected, k)

    def _nearest_others(self, index: Index, rows: Rows, asking: Indices, k: int) -> Indices:
        rule, workers = Filter(own_rows=asking), worker_count(self.n_jobs)
        request = Request(NEAREST, k=k, filter=rule, distances=False, workers=workers)
        queries = Table(rows if len(asking) == index.n_rows else rows[asking])
        with progress(self.verbose, len(asking), "Editing") as advance:
            neighbors: Indices = search_whole(index, queries, request, advance).indices
        require_unpadded(neighbors, index.n_rows, "Editing")
        return neighbors

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = takes_missing(self.metric)
        return tags


def _in_tomek_links(nearest: Indices, labels: Array) -> Bools:
    mutual = nearest[nearest] == np.arange(len(nearest))
    linked: Bools = mutual & (labels[nearest] != labels)
    return linked
