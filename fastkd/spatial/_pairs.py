"""The pairs within a radius: counted, or listed in the containers that SciPy returns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastkd import _core
from fastkd._core import TreeCore
from fastkd._index.engines.engine import Kernel
from fastkd._index.engines.tree import Tree
from fastkd._index.threads import poll
from fastkd._input.arrays import Floats, Indices, Points

MATRIX_TYPES = ("dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray")

# A listing starts with this much room, which costs nothing until it is used.
_PAIRS_A_ROW, _MOST_UNCOUNTED_PAIRS = 64, 1 << 23
# Roughly the peak for each pair, by the container that it ends in.
_BYTES_A_PAIR = {"list": 16, "ndarray": 40, "coo": 64, "set": 120, "dict": 180, "dok": 190}


def count_pairs(
    left: TreeCore,
    right: TreeCore,
    radii: Floats,
    kernel: Kernel,
    weights: tuple[Floats, Floats] | None,
    cumulative: bool,
) -> Floats | Indices:
    """The number or weight of the pairs within each radius, or in the shell that ends at it."""
    if len(radii) <= 1:
        return _core.count_shells(left, right, kernel, radii, weights, poll)
    if not cumulative and (radii[1:] < radii[:-1]).any():
        raise ValueError("r must be non-decreasing for non-cumulative counting")
    order = radii.argsort(kind="stable")
    shells = _core.count_shells(left, right, kernel, radii[order], weights, poll)
    if cumulative:
        shells[order] = shells.cumsum()
    return shells


def row_lists(
    tree: Tree, queries: Points, radii: Floats, kernel: Kernel, workers: int
) -> NDArray[np.object_]:
    """For each query, the ascending list of the rows within its radius."""
    hits = tree.within(queries, radii, kernel, workers, by_row=True, distances=False)
    _require_room(len(hits.indices), "list")
    return _core.row_lists(hits.indptr, hits.indices, tree.n_rows)


def partner_lists(
    left: TreeCore, right: TreeCore, radius: float, kernel: Kernel
) -> list[list[int]]:
    """For each left row, the ascending list of the right rows within ``radius``."""
    return _list(left, right, radius, kernel, "list").lists()


def close_pairs(tree: TreeCore, radius: float, kernel: Kernel, output_type: str) -> Any:
    """The pairs of rows ``i < j`` within ``radius``, as a set or a sorted array."""
    listing = _list(tree, tree, radius, kernel, output_type, later_rows_only=True)
    return listing.array() if output_type == "ndarray" else listing.keyed(None)


def distance_matrix(
    left: TreeCore, right: TreeCore, radius: float, kernel: Kernel, output_type: str
) -> Any:
    """The distances within ``radius`` as one of ``MATRIX_TYPES``. Zeros are stored too."""
    container = output_type.partition("_")[0]
    listing = _list(left, right, radius, kernel, container, distances=True)
    records = listing.array()
    if container == "ndarray":
        return records
    if container == "dict":
        return listing.keyed(records["v"].data)

    import scipy.sparse

    kind, shape = getattr(scipy.sparse, output_type), (left.shape[0], right.shape[0])
    if container == "dok":
        matrix = scipy.sparse.dok_matrix(shape)
        matrix |= listing.keyed(records["v"])  # `update` would check each key in Python
        if matrix.nnz == len(records):  # SciPy 1.12 ignores |=
            return matrix if output_type == "dok_matrix" else kind(matrix)
    entries = records["v"].copy(), (records["i"], records["j"])
    if container == "coo":
        return kind(entries, shape)
    return kind(scipy.sparse.coo_matrix(entries, shape))


def _list(
    left: TreeCore,
    right: TreeCore,
    radius: float,
    kernel: Kernel,
    container: str,
    *,
    later_rows_only: bool = False,
    distances: bool = False,
) -> _core.Listing:
    listing = _core.Listing(left, right, kernel, radius, later_rows_only, distances, poll)
    if not listing.fill(min(left.shape[0] * _PAIRS_A_ROW, _MOST_UNCOUNTED_PAIRS)):
        n_pairs = int(count_pairs(left, right, np.array([radius]), kernel, None, True)[0])
        if later_rows_only:
            n_pairs = (n_pairs - left.shape[0]) // 2
        _require_room(n_pairs, container)
        if not listing.fill(n_pairs):
            raise RuntimeError("fastkd listed more pairs than it counted; please report this")
    return listing


def _require_room(n_pairs: int, container: str) -> None:
    """Ask for the memory in one piece: the system would grant it in small ones, and then kill."""
    n_bytes = n_pairs * _BYTES_A_PAIR[container]
    try:
        np.empty(n_bytes, np.uint8)
    except (MemoryError, ValueError):
        raise MemoryError(
            f"The result needs about {n_bytes / 1e9:,.1f} GB; use a smaller radius, or only count"
        ) from None
