"""Condensing: a subset on which 1-NN still gets every training row right."""

from collections.abc import Callable

import numpy as np

from fastkd.learn.sampler import Sampler
from fastkd.learn.targets import Codes
from fastkd.learn.validation import Table, require_choice
from fastkd.progress import progress
from fastkd.search.arrays import Bools, Floats, Indices, Points, as_matrix, require_finite
from fastkd.search.choose import choose_engine
from fastkd.search.engine import EUCLIDEAN
from fastkd.search.threads import worker_count

# Hart's rule goes one row at a time only within a run of this many.
_RUN_ROWS = 512
# The triangle inequality's factor of 2, and room for the rounding of the distances in it.
_REACH = 2 + 1e-6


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
    n_jobs, verbose
        As in `KNeighborsClassifier`.

    Attributes
    ----------
    sample_indices_ : ndarray
        The numbers of the rows kept, in the order chosen.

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

    def _select(self, X: Table, codes: Codes, n_classes: int) -> Indices:
        condense = (
            _fcnn if require_choice(self.method, "method", ("fcnn", "hart")) == "fcnn" else _hart
        )
        points = as_matrix(X, "X")
        require_finite(points, "X")
        with progress(self.verbose, None, "Condensing", "rows kept") as advance:
            return condense(_Cells(points, codes, worker_count(self.n_jobs)), advance)


class _Cells:
    """Each row's nearest chosen row, its owner, among those it has been compared with."""

    def __init__(self, points: Points, codes: Codes, workers: int) -> None:
        self.points, self.codes, self._workers = points, codes, workers
        self.owners = np.zeros(len(points), np.intp)
        self.distances = np.full(len(points), np.inf)
        # Different sums of squares can have the same root, so comparisons use the search's keys.
        self.keys = np.full(len(points), np.inf)
        self.wrong: Bools = np.zeros(len(points), bool)

    def search(self, targets: Points, queries: Points) -> tuple[Floats, Floats, Indices]:
        """The distance, sort key and position of the target nearest each query."""
        keys = np.empty((len(queries), 1))
        engine = choose_engine(targets, EUCLIDEAN, "auto", self._workers)
        distances, nearest = engine.nearest(queries, 1, EUCLIDEAN, self._workers, sort_keys=keys)
        return distances.ravel(), keys.ravel(), nearest.ravel()

    def compare(self, rows: Indices, chosen: Indices) -> None:
        """Give each of ``rows`` to the nearest newly ``chosen`` row, if that is strictly nearer."""
        if not (len(rows) and len(chosen)):
            return
        distances, keys, nearest = self.search(
            self.points.take(chosen, axis=0), self.points.take(rows, axis=0)
        )
        nearer = np.flatnonzero(keys < self.keys[rows])
        moved, owners = rows[nearer], chosen[nearest[nearer]]
        self.owners[moved], self.keys[moved] = owners, keys[nearer]
        self.distances[moved] = distances = distances[nearer]
        # Choosing a row that coincides with its owner would change nothing.
        self.wrong[moved] = (self.codes[owners] != self.codes[moved]) & (distances > 0)


def _fcnn(cells: _Cells, advance: Callable[[int], None]) -> Indices:
    chosen = newest = _central_rows(cells)
    at_risk = np.arange(len(cells.points))
    gaps = np.empty(len(cells.points))
    while True:
        advance(len(newest))
        cells.compare(at_risk, newest)
        wrong = np.flatnonzero(cells.wrong)
        if not len(wrong):
            return chosen
        newest = np.sort(_nearest_to_each_owner(cells, wrong))
        # A new row can take a row from its owner only if it is within twice that row's distance.
        gaps[chosen] = cells.search(cells.points[newest], cells.points[chosen])[0] / _REACH
        at_risk = np.flatnonzero(cells.distances >= gaps[cells.owners])
        chosen = np.concatenate([chosen, newest])


def _central_rows(cells: _Cells) -> Indices:
    """The row of each class that is nearest its mean."""
    by_class = np.argsort(cells.codes, kind="stable")
    central = []
    for rows in np.split(by_class, np.bincount(cells.codes).cumsum()[:-1]):
        members = cells.points.take(rows, axis=0)
        # Scaling by a power of two is exact, and keeps the sum finite.
        mean = np.multiply(members, 2.0**-32, dtype=np.float64).mean(0, keepdims=True) * 2.0**32
        central.append(rows[cells.search(mean, members)[1].argmin()])
    return np.sort(central)


def _nearest_to_each_owner(cells: _Cells, rows: Indices) -> Indices:
    """Of the ascending ``rows`` that share an owner, the first of those nearest it."""
    owners, keys = cells.owners[rows], cells.keys[rows]
    least = np.full(len(cells.keys), np.inf)
    np.minimum.at(least, owners, keys)
    tied = keys == least[owners]
    first: Indices = rows[tied][np.unique(owners[tied], return_index=True)[1]]
    return first


def _hart(cells: _Cells, advance: Callable[[int], None]) -> Indices:
    def sweep(rows: Indices) -> Indices:
        """Pass over ``rows`` and return those chosen, having compared all with them."""
        wrong = rows[cells.wrong[rows]]
        if not len(wrong):
            return wrong
        if len(rows) > _RUN_ROWS:
            # By halves, a row meets the many rows chosen far from it in a few searches.
            early, late = np.array_split(rows, 2)
            cells.compare(late, chosen_early := sweep(early))
            cells.compare(early, chosen_late := sweep(late))
            return np.concatenate([chosen_early, chosen_late])
        found = []
        while len(wrong):
            found.append(wrong[0])
            cells.compare(rows, wrong[:1])
            wrong = rows[cells.wrong[rows] & (rows > wrong[0])]
        advance(len(found))
        return np.array(found)

    everyone = np.arange(len(cells.points))
    passes = [everyone[:1]]
    cells.compare(everyone, passes[0])
    advance(1)
    while len(passes[-1]):
        passes.append(sweep(everyone))
    return np.concatenate(passes)
