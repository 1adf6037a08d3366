"""What the classifiers that learn their own metric share: chunked searching and voting."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastkd._index.threads import worker_count
from fastkd._input.arrays import Floats, Indices
from fastkd.learn.base import Classifier
from fastkd.learn.chunks import chunk_rows, run_chunks, split
from fastkd.learn.targets import Codes, as_labels, encode_labels
from fastkd.learn.validation import Array, Table, read_chunk, sliceable
from fastkd.learn.voting import Electorate


class AdaptiveClassifier(Classifier):
    """A classifier of one output, whose subclass says who a query's neighbours are."""

    n_jobs: int | None
    verbose: bool
    classes_: Array
    _codes: Codes

    def _neighbors(self, X: Table, first_row: int, workers: int) -> tuple[Indices, Floats | None]:
        """For a chunk of queries, the rows that vote and their weights (None if equal)."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        """Raise for a bad parameter, which ``set_params`` may also bring after ``fit``."""
        raise NotImplementedError

    def _bytes_a_query(self) -> int:
        """About how much memory ``_neighbors`` needs for each query."""
        raise NotImplementedError

    def predict(self, X: Any) -> Array:
        """The class that wins each query's vote; a tie goes to the first of ``classes_``."""
        queries = self._check_features(X)
        voters = Electorate(self._codes, len(self.classes_))
        labels = np.empty(queries.shape[0], self.classes_.dtype)
        return self._vote(queries, lambda *votes: self.classes_[voters.winners(*votes)], labels)

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of each query's vote, in the order of ``classes_``."""
        queries = self._check_features(X)
        voters = Electorate(self._codes, len(self.classes_))
        return self._vote(queries, voters.shares, np.empty((queries.shape[0], voters.n_classes)))

    def _fit_labels(self, y: Any, n_rows: int) -> None:
        self.classes_, self._codes = encode_labels(as_labels(y, n_rows))

    def _vote(self, X: Table, tally: Callable[..., Array], out: Array) -> Array:
        self._check_parameters()
        queries = sliceable(X)

        def vote(chunk: slice, workers: int) -> None:
            out[chunk] = tally(*self._neighbors(read_chunk(queries, chunk), chunk.start, workers))

        workers = worker_count(self.n_jobs)
        size = chunk_rows(queries, self._bytes_a_query() + out[:1].nbytes)
        chunks = split(len(out), size, workers, self.verbose)
        run_chunks(vote, chunks, workers, self.verbose, "Classifying")
        return out
