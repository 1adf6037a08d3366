"""From queries to predictions: search a chunk, weigh its neighbours, and write their vote."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from fastkd._core import RowError
from fastkd._index.batches import VISIT_BYTES, at_rows, search_in_chunks
from fastkd._index.progress import progress
from fastkd._index.request import Answer, Request, Searcher
from fastkd._input.arrays import Array, Floats, Indices
from fastkd._input.table import Table
from fastkd.neighbors._targets import Classes, Responses
from fastkd.neighbors._weights import Weighting, distance_weights

_NO_NEIGHBOURS = (
    "Query {row} has no neighbour to vote: no training row passes its filters and has a distance "
    "from it"
)


class Vote(Protocol):
    """What a predicting method makes of the neighbours. ``_targets.py`` describes their layout."""

    #: How many numbers each neighbour brings.
    width: int

    def allocate(self, n_queries: int) -> Any:
        """The method's result, still to be written."""

    def write(
        self, out: Any, rows: slice, neighbors: Indices, weights: Floats | None, indptr: Any
    ) -> None:
        """Write the ``rows`` of ``out``, given those queries' neighbours."""


class Winners:
    """The class that wins, in a column for each output if there are several."""

    width = 1

    def __init__(self, outputs: Sequence[Classes], dtype: np.dtype[Any]) -> None:
        self._outputs, self._dtype = outputs, dtype

    def allocate(self, n_queries: int) -> Array:
        """See ``Vote``."""
        n_outputs = len(self._outputs)
        return np.empty((n_queries, n_outputs) if n_outputs > 1 else n_queries, self._dtype)

    def each_output(self, out: Array) -> Sequence[Array]:
        """The part of the result ``out`` that belongs to each output."""
        return list(out.T) if out.ndim > 1 else (out,)

    def write(
        self, out: Any, rows: slice, neighbors: Indices, weights: Floats | None, indptr: Any
    ) -> None:
        """See ``Vote``."""
        for classes, column in zip(self._outputs, self.each_output(out)):
            column[rows] = classes.names.take(classes.winners(neighbors, weights, indptr))


class Shares:
    """Each class's share of the vote, in an array for each output if there are several."""

    width = 1

    def __init__(self, outputs: Sequence[Classes]) -> None:
        self._outputs = outputs

    def allocate(self, n_queries: int) -> Floats | list[Floats]:
        """See ``Vote``."""
        shares = [np.zeros((n_queries, len(classes.names))) for classes in self._outputs]
        return shares if len(shares) > 1 else shares[0]

    def each_output(self, out: Floats | list[Floats]) -> Sequence[Array]:
        """The part of the result ``out`` that belongs to each output."""
        return out if isinstance(out, list) else (out,)

    def write(
        self, out: Any, rows: slice, neighbors: Indices, weights: Floats | None, indptr: Any
    ) -> None:
        """See ``Vote``."""
        for classes, shares in zip(self._outputs, self.each_output(out)):
            classes.write_shares(neighbors, weights, indptr, shares[rows])


class Means:
    """The mean of the neighbours' responses."""

    def __init__(self, responses: Responses) -> None:
        self._responses, self.width = responses, responses.n_outputs

    def allocate(self, n_queries: int) -> Floats:
        """See ``Vote``."""
        return np.empty((n_queries, *self._responses.values.shape[1:]))

    def write(
        self, out: Any, rows: slice, neighbors: Indices, weights: Floats | None, indptr: Any
    ) -> None:
        """See ``Vote``."""
        self._responses.means(neighbors, weights, indptr, out[rows])


def predict_nearest(
    vote: Vote, distances: Any, neighbors: Indices, weighting: Weighting, padding: int | None = None
) -> Any:
    """The prediction from k nearest neighbours that have all been found. See ``write_nearest``."""
    out = vote.allocate(len(neighbors))
    if padding is not None and is_padded(neighbors, padding):
        _write_padded(vote, weighting, padding, out, slice(None), distances, neighbors)
    else:
        vote.write(out, slice(None), neighbors, distance_weights(distances, weighting), None)
    return out


def predict_in_chunks(
    vote: Vote,
    searcher: Searcher,
    queries: Table,
    request: Request,
    write: Callable[[Any, slice, Answer], None],
    verbose: bool,
    extra_bytes: int = VISIT_BYTES,
) -> Any:
    """The prediction, in a fixed working set. ``write(out, rows, answer)`` fills in a part."""
    out = vote.allocate(queries.shape[0])
    with progress(verbose, queries.shape[0], "Predicting") as advance:
        search_in_chunks(
            searcher,
            queries,
            request,
            partial(write, out),
            width=vote.width,
            extra_bytes=extra_bytes,
            advance=advance,
        )
    return out


def write_nearest(
    vote: Vote,
    weighting: Weighting,
    out: Any,
    rows: slice,
    answer: Answer,
    padding: int | None = None,
) -> None:
    """Write the vote among the k nearest neighbours in ``answer`` into ``rows`` of ``out``.

    ``padding`` is the row number that stands for a missing neighbour, if one can be missing.
    """
    neighbors, distances = answer[:2]
    if padding is not None and is_padded(neighbors, padding):
        _write_padded(vote, weighting, padding, out, rows, distances, neighbors)
    else:
        vote.write(out, rows, neighbors, distance_weights(distances, weighting), None)


def is_padded(neighbors: Indices, padding: int) -> bool:
    """Whether a neighbour is missing. On a few rows, ``max`` would take several times as long."""
    return neighbors.size > 0 and neighbors.item(neighbors.argmax()) == padding


def require_unpadded(neighbors: Indices, padding: int, job: str) -> None:
    """Raise if a neighbour is missing, as it may be under a metric that takes missing values."""
    if is_padded(neighbors, padding):
        raise ValueError(
            f"{job} needs {neighbors.shape[1]} neighbours for every row, but some row of X has a "
            "distance from fewer than that. Drop the rows that have almost no values."
        )


def _write_padded(
    vote: Vote,
    weighting: Weighting,
    padding: int,
    out: Any,
    rows: slice,
    distances: Floats | None,
    neighbors: Indices,
) -> None:
    """Have each query vote as it would if k were the number of neighbours that it has."""
    counts = np.count_nonzero(neighbors != padding, axis=1)
    if not counts.all():
        raise RowError(_NO_NEIGHBOURS, int(counts.argmin()))
    for count in np.unique(counts):
        members = np.flatnonzero(counts == count)
        found = None if distances is None else distances[members, :count]
        part = at_rows(members, predict_nearest, vote, found, neighbors[members, :count], weighting)
        for whole, some in zip(out, part) if isinstance(out, list) else [(out, part)]:
            whole[rows][members] = some
