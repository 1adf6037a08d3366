"""What the classifiers that learn their own metric share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fastkd._calls import keeping_denormals
from fastkd._index.request import NEAREST, Answer, Request, Searcher
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Array, Floats
from fastkd._input.table import Table
from fastkd._input.targets import as_labels, encode_labels
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._roles import Classifier
from fastkd.neighbors._targets import Classes
from fastkd.neighbors._voting import Shares, Vote, Winners, predict_in_chunks


class AdaptiveClassifier(Classifier):
    """A classifier of one output, whose subclass says who a query's neighbours are."""

    n_neighbors: int
    n_jobs: int | None
    verbose: bool
    #: Raises for a bad parameter, given the number of rows. ``set_params`` may bring one later.
    _check_parameters: Callable[[int], None]
    #: The searcher that finds the voters, and how many bytes it needs for each query.
    _searcher: Callable[[Fitted, Table], tuple[Searcher, int]]

    @keeping_denormals
    def predict(self, X: Any) -> Array:
        """Give the class that wins each query's vote; a tie goes to the first of ``classes_``.

        Parameters
        ----------
        X : array-like or frame of shape (n_queries, n_features)
            The queries, which may be sparse if ``fit`` takes sparse rows.

        Returns
        -------
        ndarray of shape (n_queries,)
            Labels, in the dtype of ``y``.

        Examples
        --------
        >>> from fastkd import DANNClassifier
        >>> DANNClassifier(1).fit([[0], [1], [8], [9]], [0, 0, 1, 1]).predict([[7]])
        array([1])
        """
        state = self._fitted()
        labels: Array = self._predict(state, X, state.vote)
        return labels

    @keeping_denormals
    def predict_proba(self, X: Any) -> Floats:
        """Give each class's share of each query's vote.

        Parameters
        ----------
        X : array-like or frame of shape (n_queries, n_features)
            The queries, which may be sparse if ``fit`` takes sparse rows.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            Probabilities, in the order of ``classes_``.

        Examples
        --------
        >>> from fastkd import DANNClassifier
        >>> DANNClassifier(2).fit([[0], [1], [8], [9]], [0, 0, 1, 1]).predict_proba([[7]])
        array([[0., 1.]])
        """
        state = self._fitted()
        shares: Floats = self._predict(state, X, Shares(state.classes))
        return shares

    def _fit_classes(self, y: Any, n_rows: int) -> Classes:
        classes = Classes(*encode_labels(as_labels(y, n_rows)))
        self._check_parameters(n_rows)
        return classes

    def _derive(self, state: Fitted) -> Fitted:
        return state._replace(vote=Winners(state.classes, state.classes[0].names.dtype))

    def _weigh(self, answer: Answer) -> Floats | None:
        """What each neighbour's vote is worth, or None if all are equal."""
        return None

    def _predict(self, state: Fitted, X: Any, vote: Vote) -> Any:
        queries = self._queries(state, X)
        self._check_parameters(state.index.n_rows)
        searcher, extra_bytes = self._searcher(state, queries)
        request = Request(NEAREST, k=int(self.n_neighbors), workers=worker_count(self.n_jobs))

        def write(out: Any, rows: slice, answer: Answer) -> None:
            vote.write(out, rows, answer.indices, self._weigh(answer), None)

        return predict_in_chunks(vote, searcher, queries, request, write, self.verbose, extra_bytes)
