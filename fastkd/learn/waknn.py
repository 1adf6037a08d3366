"""Weight-adjusted k-nearest neighbours (Han, Karypis and Kumar, 1999)."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from fastkd._core.waknn import Shortlists
from fastkd._index.progress import progress
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Bools, Floats, Indices, as_matrix, require_finite
from fastkd._input.sparse import SparseRows, as_sparse_rows, is_sparse
from fastkd.learn.adaptive import AdaptiveClassifier
from fastkd.learn.base import atomic
from fastkd.learn.chunks import chunk_rows, run_chunks, split
from fastkd.learn.feature_weights import STARTS, likeliest_first
from fastkd.learn.parameters import require_rows, shuffled_rows
from fastkd.learn.targets import Codes
from fastkd.learn.validation import Table, below_two, require_choice, require_integer, require_real
from fastkd.learn.voting import Electorate
from fastkd.search.index import Index

# During a sweep, a row's k nearest are sought among this many times k rows.
_SHORTLIST_FACTOR = 3
# A similarity below this is the rounding of 1 - distance.
_NOISE = 1e-12


class WAkNNClassifier(AdaptiveClassifier):
    """Cosine kNN with a learned weight for each feature, voting by summed similarity.

    The objective counts the training rows whose class holds at least half the similarity of their
    nearest other rows. A sweep tries each feature's weight times 0.2, 0.8, 1.5, 2 and 4, and
    keeps the factor that raises the objective most. During it, a row's neighbours are sought among
    the ``3 * n_neighbors`` rows that were nearest when it began.

    Raising the objective can overfit. So a sweep's weights are adopted only if they classify
    held-out rows better, by more than two standard errors, than those adopted before.

    ``X`` may be sparse, and is then never made dense. A negative similarity counts as 0, and if
    all of a query's are 0, its neighbours vote equally.

    Parameters
    ----------
    n_neighbors : int, default=10
    init : {"auto", "idf", "uniform", "mutual_information"}, default="auto"
        The starting weights. ``"idf"`` suits word counts: it is log((n + 1) / m) for a feature
        that is non-zero in m of n rows. ``"mutual_information"`` is the authors' choice.
        ``"auto"`` is ``"idf"`` if most entries are zero and ``"uniform"`` otherwise, unless
        another start is clearly better on the held-out rows.
    random_state : int, Generator, RandomState or None, default=0
        Chooses the held-out rows.
    max_iter : int, default=5
        The most sweeps. They end sooner if the objective or the held-out accuracy stops rising.
    validation_fraction : float, default=0.2
        The share of the rows held out from the sweeps; they still vote in ``predict``. With 0,
        every sweep that raises the objective is adopted.
    n_jobs, verbose
        As in `KNeighborsClassifier`.

    Attributes
    ----------
    classes_ : ndarray
    init_ : str
        The start that was used.
    feature_weights_ : ndarray of shape (n_features,)
        The start, computed on all the rows, times the factors adopted.
    objective_history_ : ndarray
        The objective by a full search, at the start and after each sweep that raised it.
    n_iter_, best_iter_ : int
        The number of sweeps made, and the number adopted.

    Examples
    --------
    >>> import numpy as np
    >>> from fastkd import WAkNNClassifier
    >>> X = np.random.default_rng(0).normal(size=(2000, 12))
    >>> y = X[:, 0] * X[:, 1] > 0
    >>> for model in WAkNNClassifier(max_iter=0), WAkNNClassifier():
    ...     print(model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]))
    0.75
    0.983
    """

    def __init__(
        self,
        n_neighbors: int = 10,
        init: str = "auto",
        random_state: Any = 0,
        *,
        max_iter: int = 5,
        validation_fraction: float = 0.2,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.init = init
        self.random_state = random_state
        self.max_iter = max_iter
        self.validation_fraction = validation_fraction
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Learn the feature weights, and index the weighted rows."""
        rows = _clean(self._learn_features(X))
        n_rows = rows.shape[0]
        self._fit_labels(y, n_rows)
        self._check_parameters()
        workers = worker_count(self.n_jobs)

        # Sweeps need two rows, so that each has a neighbour.
        n_held = min(math.ceil(self.validation_fraction * n_rows), max(n_rows - 2, 0))
        order = shuffled_rows(n_rows, self.random_state)
        held, tuned = np.sort(order[:n_held]), np.sort(order[n_held:])
        trial = _Trial(
            rows[tuned],
            self._codes[tuned],
            rows[held],
            self._codes[held],
            self.n_neighbors,
            workers,
            self.verbose,
        )
        self.init_, start, right = self._choose_start(trial)
        factors = self._sweep_while_it_helps(trial, start, right)
        self.feature_weights_ = STARTS[self.init_](_entries(rows), self._codes) * factors
        self._index = Index(_weighted(rows, self.feature_weights_), "cosine", workers=workers)
        return self

    def _check_parameters(self) -> None:
        require_rows(self.n_neighbors, "n_neighbors", len(self._codes))
        require_choice(self.init, "init", ("auto", *STARTS))
        require_integer(self.max_iter, "max_iter", minimum=0)
        if require_real(self.validation_fraction, "validation_fraction") >= 1:
            raise ValueError(f"validation_fraction must be below 1, got {self.validation_fraction}")

    def _choose_start(self, trial: "_Trial") -> tuple[str, Floats, Bools]:
        """A start's name, its weights, and which held-out rows it gets right."""
        entries = _entries(trial.rows)
        first, *rivals = likeliest_first(entries) if self.init == "auto" else [self.init]
        weights = STARTS[first](entries, trial.codes)
        best = first, weights, trial.held_out_right(weights)
        for name in rivals:
            weights = STARTS[name](entries, trial.codes)
            if _clearly_better(right := trial.held_out_right(weights), best[2]):
                best = name, weights, right
        return best

    def _sweep_while_it_helps(self, trial: "_Trial", start: Floats, right: Bools) -> Floats:
        """The factors to adopt, given which held-out rows ``start`` gets ``right``."""
        adopted = factors = np.ones(len(start))
        adopted_right = right
        shortlists = trial.shortlists(start)
        history = [shortlists.objective]
        self.n_iter_ = self.best_iter_ = 0
        while self.n_iter_ < self.max_iter:
            self.n_iter_ += 1
            factors = factors * self._sweep(shortlists, _weighted(trial.rows, start * factors))
            shortlists = trial.shortlists(start * factors)
            if shortlists.objective <= history[-1]:
                break
            history.append(shortlists.objective)
            before, right = right, trial.held_out_right(start * factors)
            if not len(right) or _clearly_better(right, adopted_right):
                adopted, adopted_right, self.best_iter_ = factors, right, self.n_iter_
            elif right.sum() <= before.sum():
                break
        self.objective_history_ = np.array(history)
        return adopted

    def _sweep(self, shortlists: Shortlists, weighted: Table) -> Floats:
        """Each feature's factor, after one step on each in turn."""
        rows = _entries(weighted)
        holders = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
        values = _at_unit_length(rows.values, holders, rows.shape[0])
        by_column = np.argsort(rows.columns, kind="stable")
        holders, values = holders[by_column], values[by_column]
        counts = np.bincount(rows.columns, minlength=rows.shape[1])
        ends, features = counts.cumsum(), np.flatnonzero(counts)
        factors = np.ones(rows.shape[1])
        with progress(self.verbose, len(features), f"Sweep {self.n_iter_}", "features") as advance:
            for feature in features:
                entries = slice(ends[feature] - counts[feature], ends[feature])
                factors[feature] = shortlists.step(holders[entries], values[entries])
                advance(1)
        return factors

    def _bytes_a_query(self) -> int:
        return 48 * self.n_neighbors

    def _neighbors(self, X: Table, first_row: int, workers: int) -> tuple[Indices, Floats]:
        queries = _weighted(_clean(X, first_row), self.feature_weights_)
        distances, neighbors = self._index.nearest(queries, self.n_neighbors, workers=workers)
        return neighbors, _vote_weights(distances)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class _Trial(NamedTuple):
    """The rows that weights are tuned on, and those held out to judge them."""

    rows: Table
    codes: Codes
    held_rows: Table
    held_codes: Codes
    k: int
    workers: int
    verbose: bool

    def shortlists(self, weights: Floats) -> Shortlists:
        # A lone row is padded with itself, to no effect: nothing is gained by rescaling.
        length = min(_SHORTLIST_FACTOR * self.k, len(self.codes) - 1)
        distances, candidates = self._search(self.rows, weights, length or 1, length > 0)
        return Shortlists(candidates, _similarities(distances), self.codes, self.k)

    def held_out_right(self, weights: Floats) -> Bools:
        if not len(self.held_codes):
            return np.zeros(0, bool)
        distances, neighbors = self._search(self.held_rows, weights, min(self.k, len(self.codes)))
        voters = Electorate(self.codes, int(self.codes.max()) + 1)
        right: Bools = voters.winners(neighbors, _vote_weights(distances)) == self.held_codes
        return right

    def _search(
        self, queries: Table, weights: Floats, k: int, leave_out: bool = False
    ) -> tuple[Floats, Indices]:
        index = Index(_weighted(self.rows, weights), "cosine", workers=self.workers)

        def search(chunk: slice, workers: int) -> tuple[Floats, Indices]:
            own = np.arange(chunk.start, chunk.stop) if leave_out else None
            return index.nearest(
                _weighted(queries[chunk], weights), k, workers=workers, own_rows=own
            )

        chunks = split(queries.shape[0], chunk_rows(queries, 16 * k), self.workers, self.verbose)
        distances, neighbors = zip(*run_chunks(search, chunks, self.workers, self.verbose))
        return np.vstack(distances), np.vstack(neighbors)


def _clearly_better(right: Bools, rival_right: Bools) -> bool:
    """A sign test at two standard errors, on the rows where the two differ."""
    won, lost = int((right & ~rival_right).sum()), int((rival_right & ~right).sum())
    return won - lost > 2 * math.sqrt(won + lost)


def _vote_weights(distances: Floats) -> Floats:
    weights = _similarities(distances).clip(0)
    weights[weights[:, 0] == 0] = 1
    return weights


def _similarities(distances: Floats) -> Floats:
    similarities = 1 - distances
    similarities[np.abs(similarities) < _NOISE] = 0
    return similarities


def _clean(X: Table, first_row: int = 0) -> Table:
    """Finite rows, as an array or in canonical CSR form."""
    if is_sparse(X):
        return as_sparse_rows(X, first_row).to_scipy()
    points = as_matrix(X, "X")
    require_finite(points, "X", first_row)
    return points


def _entries(rows: Table) -> SparseRows:
    return as_sparse_rows(rows) if is_sparse(rows) else SparseRows.from_dense(rows)


def _weighted(rows: Table, weights: Floats) -> Table:
    # Only ratios matter to a cosine. With no weight above 1, no product overflows.
    weights = below_two(weights) / 2
    if is_sparse(rows):
        return type(rows)(
            (rows.data * weights[rows.indices], rows.indices, rows.indptr), rows.shape
        )
    return rows * weights


def _at_unit_length(values: Floats, rows: Indices, n_rows: int) -> Floats:
    """``values``, scaled so that those of each row have length 1 or stay zero."""
    largest = np.full(n_rows, np.finfo(np.float64).tiny)
    np.maximum.at(largest, rows, np.abs(values))
    values = values / largest[rows]
    lengths = np.sqrt(np.bincount(rows, values * values, n_rows))
    return values / np.where(lengths > 0, lengths, 1.0)[rows]
