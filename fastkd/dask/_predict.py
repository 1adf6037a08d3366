"""Lazy predictions of a model that fits in each worker's memory."""

from __future__ import annotations

import copy
from functools import partial
from typing import Any

import dask

from fastkd._docstrings import public
from fastkd.dask._blocks import from_memory, header, map_blocks, row_blocks
from fastkd.dask._sharded import Sharded
from fastkd.neighbors._roles import Classifier, Regressor
from fastkd.neighbors._voting import Shares
from fastkd.neighbors._weights import for_any_rows


@public("fastkd.dask")
def predict(estimator: Any, X: Any) -> Any:
    """Give ``estimator.predict(X)`` lazily. Each worker builds the index once.

    Parameters
    ----------
    $dask_arguments

    Returns
    -------
    Dask array of shape (n_queries,) or (n_queries, n_outputs)
        The predictions, in the blocks of ``X``.

    Examples
    --------
    >>> import dask.array as da
    >>> import fastkd.dask
    >>> model = fastkd.KNeighborsClassifier(1).fit([[0], [10]], ["low", "high"])
    >>> fastkd.dask.predict(model, da.from_array([[1], [8], [3]], chunks=2)).compute().tolist()
    ['low', 'high', 'low']
    """
    return _map_estimator(estimator, "predict", X)


@public("fastkd.dask")
def predict_proba(estimator: Any, X: Any) -> Any:
    """Give ``estimator.predict_proba(X)`` lazily. Each worker builds the index once.

    Parameters
    ----------
    $dask_arguments

    Returns
    -------
    Dask array of shape (n_queries, n_classes), or a list of them for several outputs
        The probabilities, in the blocks of ``X``.

    Examples
    --------
    >>> import dask.array as da
    >>> import fastkd.dask
    >>> model = fastkd.KNeighborsClassifier(1).fit([[0], [10]], [0, 1])
    >>> fastkd.dask.predict_proba(model, da.from_array([[8]])).compute()
    array([[0., 1.]])
    """
    return _map_estimator(estimator, "predict_proba", X)


def _map_estimator(estimator: Any, method: str, X: Any) -> Any:
    final = estimator
    while hasattr(final, "steps"):
        final = final.steps[-1][1]
    if not (isinstance(final, Classifier | Regressor) and hasattr(final, method)):
        raise TypeError(
            f"Expected a fastkd estimator that classifies or regresses, with a {method} method, "
            f"got {final!r}"
        )
    if isinstance(estimator, Sharded):
        answer = getattr(estimator, method)(X)
        if dask.is_dask_collection(X):
            return answer
        lazy = partial(from_memory, chunks=-1)
        return list(map(lazy, answer)) if isinstance(answer, list) else lazy(answer)

    # A later fit must not reach the lazy answer. The copy of the last step shares its index.
    twin = copy.copy(final)
    state = twin._fitted()
    if hasattr(twin, "weights"):
        twin.weights = for_any_rows(twin.weights)
    model = copy.deepcopy(estimator, {id(final): twin})
    if final is estimator:
        state.columns.require_in(header(X), final)
    vote = state.vote if method == "predict" else Shares(state.classes)
    return map_blocks(partial(_call, model, method), *row_blocks(X), vote.allocate(0))


def _call(estimator: Any, method: str, block: Any, first_row: int) -> Any:
    try:
        return getattr(estimator, method)(block)
    except (TypeError, ValueError) as error:
        if first_row > 0:
            error.add_note(f"Rows are counted within the block of X that starts at {first_row}.")
        raise
