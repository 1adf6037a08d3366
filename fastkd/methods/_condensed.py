"""Condensing: a subset on which 1-NN still gets every training row right."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fastkd._docstrings import public
from fastkd._index.engines.tree import Tree
from fastkd._index.progress import Advance, progress
from fastkd._index.request import NEAREST, Request
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Array, Indices, Points
from fastkd._input.parameters import require_choice
from fastkd._input.table import Table
from fastkd.methods._cells import COINCIDENT, Cells
from fastkd.methods._sampler import Sampler
from fastkd.neighbors._targets import Classes

_COLUMNS_A_PART = 10
_FEWEST_PART_ROWS = 1024
_LOOK_AHEAD = 256
_PARTS_OF_A_LINE = 8
# On any data, the few sites of the first rounds own most of the rows.
_FEWEST_ROUNDS_OF_A_LINE = 32


@public("fastkd")
class CondensedNearestNeighbors(Sampler):
    """Keep few rows, such that 1-NN on them classifies every training row correctly.

    Distance is Euclidean, and ``X`` must be dense. Rows are returned in the order in which they
    were chosen. Keep that order: of two equally near rows the earlier one counts, here as in
    `KNeighborsClassifier`. Identical rows with different labels cannot all be right; the first
    one chosen speaks for them.

    Parameters
    ----------
    method : {"fcnn", "hart"}, default="fcnn"
        ``"fcnn"`` (Angiulli, 2005) starts with the row nearest each class's mean. In each round,
        every chosen row adds the nearest row of another class among those it is nearest to.
        ``"hart"`` (1968) starts with the first row, and passes over the rows in order, adding each
        that it gets wrong, until a pass adds none. It is slower, and depends on the rows' order.
    $n_jobs $verbose

    Attributes
    ----------
    sample_indices_ : ndarray
        The numbers of the rows kept, in the order chosen.
    $features_in

    Examples
    --------
    >>> import numpy as np
    >>> from fastkd import CondensedNearestNeighbors, KNeighborsClassifier
    >>> X = np.random.default_rng(0).random((10_000, 2))
    >>> y = X[:, 0] > X[:, 1] ** 2
    >>> X_kept, y_kept = CondensedNearestNeighbors().fit_resample(X, y)
    >>> len(X_kept), KNeighborsClassifier(1).fit(X_kept, y_kept).score(X, y)
    (142, 1.0)
    """

    def __init__(
        self, method: str = "fcnn", *, n_jobs: int | None = None, verbose: bool = False
    ) -> None:
        self.method = method
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _select(self, X: Table, classes: Classes) -> Indices:
        methods = {"fcnn": _fcnn, "hart": _hart}
        condense = methods[require_choice(self.method, "method", methods)]
        points, workers = X.read_finite(to_index=True), worker_count(self.n_jobs)
        with progress(self.verbose, None, "Condensing", "rows kept") as advance:
            return condense(points, classes.labels, workers, advance or (lambda count: None))


def _wrong(cells: Cells, labels: Array, start: int = 0, stop: int | None = None) -> Indices:
    """The positions in ``cells``, from ``start`` up to ``stop``, that 1-NN gets wrong."""
    differ = labels.take(cells.owners[start:stop]) != labels[cells.rows][start:stop]
    # Choosing a row that coincides with its owner would change nothing.
    positions: Indices = (differ & (cells.keys[start:stop] > COINCIDENT)).nonzero()[0]
    return positions + start


def _fcnn(points: Points, labels: Array, workers: int, advance: Advance) -> Indices:
    (cells,) = Cells.covering(points, 1, workers)
    rounds = [_central_rows(points, labels)]
    while len(newest := rounds[-1]):
        cells.add(newest)
        if len(rounds) > _FEWEST_ROUNDS_OF_A_LINE and (frontier := cells.frontier(labels, newest)):
            sites = np.concatenate(rounds)
            while len(sites):
                advance(len(rounds[-1]))
                rounds.append(sites := frontier.next_round(sites))
        else:
            advance(len(newest))
            rounds.append(_nearest_to_each_owner(cells, _wrong(cells, labels)))
    return np.concatenate(rounds)


def _central_rows(points: Points, labels: Array) -> Indices:
    """The row of each class that is nearest its mean, ascending."""
    by_class = np.argsort(labels.astype(np.min_scalar_type(labels.max())), kind="stable")  # radix
    central = []
    for rows in np.split(by_class, np.bincount(labels).cumsum()[:-1]):
        members = points.take(rows, axis=0)
        # Scaling by a power of two is exact, and keeps the sum finite.
        mean = np.multiply(members, 2.0**-32, dtype=np.float64).mean(0, keepdims=True) * 2.0**32
        central.append(rows[Tree(members).search(Request(NEAREST, mean)).indices.item()])
    return np.sort(central)


def _nearest_to_each_owner(cells: Cells, rows: Indices) -> Indices:
    """Of the ascending ``rows`` that share an owner, the first of those nearest it."""
    owners, keys = cells.owners[rows], cells.keys[rows]
    least = np.full(len(cells.keys), np.inf)
    np.minimum.at(least, owners, keys)
    tied = keys == least[owners]
    return np.sort(rows[tied][np.unique(owners[tied], return_index=True)[1]])


def _hart(points: Points, labels: Array, workers: int, advance: Advance) -> Indices:
    # With many columns, a lone site visits most rows. So it is shown only to the part in hand,
    # and each part catches up in one batch when its turn comes.
    n_parts = min(points.shape[1] // _COLUMNS_A_PART, len(points) // _FEWEST_PART_ROWS) or 1
    parts = Cells.covering(points, n_parts, workers)
    chosen, n_shown, n_before = [0], [0] * n_parts, 0
    advance(1)
    while n_before < len(chosen):
        n_before = len(chosen)
        for part, cells in enumerate(parts):
            along_line = any(each.along_line for each in parts)
            cells.add(np.array(chosen[n_shown[part] :], np.intp), along_line)
            for row in _sweep(cells, labels):
                chosen.append(row)
                advance(1)
            n_shown[part] = len(chosen)
    return np.array(chosen, np.intp)


def _sweep(cells: Cells, labels: Array) -> Iterator[int]:
    """Pass over the rows, and make a site of each that is wrong when its turn comes."""
    start = 0
    while start < len(cells.owners):
        if cells.along_line and len(cells.owners) > 2 * _FEWEST_PART_ROWS:
            yield from _sweep_in_parts(cells, labels, start)
            return
        first = _wrong(cells, labels, start, start + _LOOK_AHEAD)[:1]
        if len(first):
            cells.add(site := first + cells.rows.start)
            yield site.item()
        start = first.item() + 1 if len(first) else start + _LOOK_AHEAD


def _sweep_in_parts(cells: Cells, labels: Array, first: int) -> Iterator[int]:
    """The rest of a sweep in which each site would take over all the rows after it.

    A part's sites are shown to the other rows in one batch. A part that is still long is divided in
    its turn, so a row takes part in a logarithmic number of batches.
    """
    n_rows = len(cells.owners)
    size = max(n_rows // _PARTS_OF_A_LINE + 1, _FEWEST_PART_ROWS)
    for start in range(first, n_rows, size):
        sites = []
        for site in _sweep(cells.part(start, min(start + size, n_rows)), labels):
            sites.append(site)
            yield site
        cells.add(np.array(sites, np.intp), along_line=True)
