"""The pairs within a radius: counted, or listed in the containers that SciPy returns."""

from typing import Any

import numpy as np

from fastkd import _core
from fastkd.search import threads
from fastkd.search.arrays import Floats, Indices, Points
from fastkd.search.engine import Engine, Hits, Kernel
from fastkd.search.tree import Tree

MATRIX_TYPES = ("dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray")

_RECORD = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)], align=True)
_TOTALS_PER_CHUNK = 1 << 20
_SAMPLED_ROWS, _LEAST_SAMPLING_STEP = 1000, 16
# Roughly the peak for each hit: in an array of pairs, in a list, and as a key of a set or dict.
_BYTES_A_PAIR, _BYTES_AN_INT, _BYTES_A_TUPLE = 28, 40, 120


def row_lists(
    engine: Engine, queries: Points, radius: float | Floats, kernel: Kernel, workers: int
) -> list[list[int]]:
    """For each query, the ascending list of the rows within ``radius``."""
    hits = engine.within(queries, radius, kernel, workers, by_row=True, distances=False)
    _require_room(len(hits.indices) * _BYTES_AN_INT)
    return _core.row_lists(hits.indptr, hits.indices)


def close_pairs(tree: Tree, radius: float, kernel: Kernel, output_type: str) -> Any:
    """The pairs of rows ``i < j`` within ``radius``, as a set or a sorted array."""
    # An estimate sizes the buffer, so a result far too large fails before the search.
    step = max(_LEAST_SAMPLING_STEP, tree.n_rows // _SAMPLED_ROWS)
    sample = np.ascontiguousarray(tree.points()[::step])
    others = np.maximum(tree.count(sample, np.array([[radius]]), kernel) - 1, 0).sum()
    estimate = int(others / max(len(sample), 1) * tree.n_rows / 2)
    _require_room(estimate * (_BYTES_A_TUPLE if output_type == "set" else _BYTES_A_PAIR))
    pairs = _core.close_pairs(tree._core, kernel, radius, 2 * estimate + tree.n_rows, threads.poll)
    return _core.pair_set(pairs, tree.n_rows) if output_type == "set" else pairs


def distance_matrix(
    engine: Engine, queries: Points, radius: float, kernel: Kernel, output_type: str
) -> Any:
    """The distances within ``radius`` as one of ``MATRIX_TYPES``. Zeros are stored too."""
    hits = engine.within(queries, radius, kernel, by_row=True)
    if output_type == "ndarray":
        records = np.empty(len(hits.indices), _RECORD)
        records["i"], records["j"], records["v"] = _query_of_each(hits), *hits[1:]
        return records
    if output_type == "dict":
        return _as_dict(hits)

    import scipy.sparse

    container, shape = getattr(scipy.sparse, output_type), (len(queries), engine.n_rows)
    matrix = scipy.sparse.coo_matrix((hits.distances, (_query_of_each(hits), hits.indices)), shape)
    return container(matrix)


def count_pairs(
    engine: Engine,
    queries: Points,
    radii: Floats,
    kernel: Kernel,
    query_weights: Floats | None,
    row_weights: Floats | None,
    cumulative: bool,
) -> Floats | Indices:
    """The number or weight of the pairs within each radius, or in the shell that ends at it."""
    if not cumulative and (radii[1:] < radii[:-1]).any():
        raise ValueError("r must be non-decreasing for non-cumulative counting")
    weighted = query_weights is not None or row_weights is not None
    shells = np.zeros(len(radii), np.float64 if weighted else np.intp)
    if not len(radii):
        return shells
    order = np.argsort(radii, kind="stable")
    edges = radii[None, order]
    step = max(1, _TOTALS_PER_CHUNK // len(radii))
    for start in range(0, len(queries), step):
        totals = engine.count(queries[start : start + step], edges, kernel, row_weights=row_weights)
        if query_weights is not None:
            totals *= query_weights[start : start + step, None]
        shells += totals.sum(axis=0, dtype=shells.dtype)
    if cumulative:
        shells[order] = shells.cumsum()
    return shells


def _query_of_each(hits: Hits) -> Indices:
    return np.repeat(np.arange(len(hits.indptr) - 1), np.diff(hits.indptr))


def _as_dict(hits: Hits) -> dict[tuple[int, int], float]:
    keys = zip(_query_of_each(hits).tolist(), hits.indices.tolist(), strict=True)
    return dict(zip(keys, hits.distances.tolist(), strict=True))


def _require_room(n_bytes: int) -> None:
    """Ask for the memory in one piece: the system would grant it in small ones, and then kill."""
    try:
        np.empty(n_bytes, np.uint8)
    except (MemoryError, ValueError):
        raise MemoryError(
            f"The result needs about {n_bytes / 1e9:,.1f} GB; use a smaller radius, or only count"
        ) from None
