"""Weight-adjusted k-nearest neighbours (Han, Karypis and Kumar, 1999)."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._docstrings import public
from fastkd._index.request import Answer, Request, Searcher
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Floats, require_finite
from fastkd._input.columns import Columns
from fastkd._input.parameters import (
    require_choice,
    require_count,
    require_integer,
    require_real,
    shuffled_rows,
)
from fastkd._input.table import Rows, Table
from fastkd.methods._adaptive import AdaptiveClassifier
from fastkd.methods._feature_weights import STARTS
from fastkd.methods._waknn_training import Training, entries, vote_weights, weighted, weighted_index
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._targets import Classes


@public("fastkd")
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
        How many rows vote.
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
    $n_jobs $verbose

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.
    init_ : str
        The start that was used.
    feature_weights_ : ndarray of shape (n_features,)
        The start, computed on all the rows, times the factors adopted.
    objective_history_ : ndarray
        The objective by a full search, at the start and after each sweep that raised it.
    n_iter_, best_iter_ : int
        The number of sweeps made, and the number adopted.
    $features_in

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

    @keeping_denormals
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn the feature weights, and index the weighted rows.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, n_features)
            The training rows.
        $y_labels

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import WAkNNClassifier
        >>> WAkNNClassifier(1).fit([[1, 0], [2, 0], [0, 1], [0, 3]], [0, 0, 1, 1]).init_
        'uniform'
        """
        table = Table(X, "X", keep_sparse=True).require_rows()
        columns = Columns.of(table)
        with table:
            rows = _finite(table.read_to_index())
        classes = self._fit_classes(y, rows.shape[0])
        training = self._hold_out(rows, classes)
        init, start, right = training.choose_start(self.init)
        factors, learned = training.improve(start, right, self.max_iter)
        weights = STARTS[init](entries(rows), classes.labels) * factors
        learned |= {"classes_": classes.names, "init_": init, "feature_weights_": weights}
        index = weighted_index(rows, weights, training.workers)
        return self._adopt(Fitted(columns, learned, index, (classes,)))

    def _check_parameters(self, n_rows: int) -> None:
        require_count(self.n_neighbors, "n_neighbors", n_rows, "n_samples")
        require_choice(self.init, "init", ("auto", *STARTS))
        require_integer(self.max_iter, "max_iter", minimum=0)
        if require_real(self.validation_fraction, "validation_fraction") >= 1:
            raise ValueError(f"validation_fraction must be below 1, got {self.validation_fraction}")

    def _hold_out(self, rows: Rows, classes: Classes) -> Training:
        n_rows, labels = rows.shape[0], classes.labels
        # Sweeps need two rows, so that each has a neighbour.
        n_held = min(math.ceil(self.validation_fraction * n_rows), max(n_rows - 2, 0))
        order = shuffled_rows(n_rows, self.random_state)
        held, tuned = np.sort(order[:n_held]), np.sort(order[n_held:])
        return Training(
            rows[tuned],
            Classes(classes.names, labels[tuned]),
            rows[held],
            labels[held],
            self.n_neighbors,
            worker_count(self.n_jobs),
            self.verbose,
        )

    def _searcher(self, state: Fitted, queries: Table) -> tuple[Searcher, int]:
        return _Weighted(state.index, state.learned["feature_weights_"]), 32 * self.n_neighbors

    def _weigh(self, answer: Answer) -> Floats:
        return vote_weights(answer.distances)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class _Weighted(NamedTuple):
    """A searcher that weights the queries' columns as the rows of another were weighted."""

    searcher: Searcher
    weights: Floats

    @property
    def n_rows(self) -> int:
        return self.searcher.n_rows

    def search(self, request: Request) -> Answer:
        queries = weighted(_finite(request.queries), self.weights)
        return self.searcher.search(request.replace(queries=queries))


def _finite(rows: Rows) -> Rows:
    if isinstance(rows, np.ndarray):  # sparse rows have been checked
        require_finite(rows, "X")
    return rows
