"""The pairs within a radius: counted, or listed in the containers that SciPy returns."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastkd import _core
from fastkd._core import TreeCore
from fastkd._index.kernels import Kernel
from fastkd._index.request import Answer
from fastkd._index.threads import Poll, even_ranges, poll, run, worth_starting
from fastkd._input.arrays import Floats, Indices

MATRIX_TYPES = ("dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray")

# A listing starts with this much room, which costs nothing until it is used.
_PAIRS_A_ROW, _MOST_UNCOUNTED_PAIRS = 64, 1 << 23
_NANOSECONDS_A_ROW = 100  # about the least that a join spends
_TASKS_A_THREAD = 8  # so that a thread that has met a dense region holds up no other
# Roughly the peak for each pair, by the container that it ends in.
_BYTES_A_PAIR = {"list": 16, "ndarray": 40, "coo": 64, "set": 120, "dict": 180, "dok": 190}


def count_pairs(
    left: TreeCore,
    right: TreeCore,
    radii: Floats,
    kernel: Kernel,
    weights: tuple[Floats, Floats] | None,
    cumulative: bool,
    workers: int,
) -> Floats | Indices:
    """The number or weight of the pairs within each radius, or in the shell that ends at it."""
    if len(radii) <= 1:
        return _count_shells(left, right, radii, kernel, weights, workers)
    if not cumulative and (radii[1:] < radii[:-1]).any():
        raise ValueError("r must be non-decreasing for non-cumulative counting")
    order = radii.argsort(kind="stable")
    shells = _count_shells(left, right, radii[order], kernel, weights, workers)
    if cumulative:
        shells[order] = shells.cumsum()
    return shells


def row_lists(answer: Answer, n_rows: int) -> NDArray[np.object_]:
    """A Python list of each query's rows, from a tree of ``n_rows``."""
    _require_room(len(answer.indices), "list")
    return _core.row_lists(answer.indptr, answer.indices, n_rows)


def partner_lists(
    left: TreeCore, right: TreeCore, radius: float, kernel: Kernel, workers: int
) -> list[list[int]]:
    """For each left row, the ascending list of the right rows within ``radius``."""
    return _list(left, right, radius, kernel, "list", workers).lists()


def close_pairs(
    tree: TreeCore, radius: float, kernel: Kernel, output_type: str, workers: int
) -> Any:
    """The pairs of rows ``i < j`` within ``radius``, as a set or a sorted array."""
    listing = _list(tree, tree, radius, kernel, output_type, workers, later_rows_only=True)
    return _as_array(listing, workers) if output_type == "ndarray" else listing.keyed(None)


def distance_matrix(
    left: TreeCore,
    right: TreeCore,
    radius: float,
    kernel: Kernel,
    output_type: str,
    workers: int,
    shape: tuple[int, int],
    numbers: tuple[Indices, Indices] | None,
) -> Any:
    """The distances within ``radius`` as one of ``MATRIX_TYPES``. Zeros are stored too.

    The rows of the two trees have these ``numbers`` in the matrix, or by default their own.
    """
    container = output_type.partition("_")[0]
    listing = _list(left, right, radius, kernel, container, workers, distances=True)
    records = _as_array(listing, workers)
    keyed: Any = listing.keyed
    if numbers:
        records["i"], records["j"] = numbers[0][records["i"]], numbers[1][records["j"]]
        keyed = partial(_keyed_by_pair, records)
    if container == "ndarray":
        return records
    if container == "dict":
        return keyed(records["v"].data)

    import scipy.sparse

    kind = getattr(scipy.sparse, output_type)
    if container == "dok":
        matrix = scipy.sparse.dok_matrix(shape)
        matrix |= keyed(records["v"])  # `update` would check each key in Python
        if matrix.nnz == len(records):  # SciPy 1.12 ignores |=
            return matrix if output_type == "dok_matrix" else kind(matrix)
    entries = records["v"].copy(), (records["i"], records["j"])
    if container == "coo":
        return kind(entries, shape)
    return kind(scipy.sparse.coo_matrix(entries, shape))


def _keyed_by_pair(records: Any, values: Any) -> dict[tuple[int, int], float]:
    return dict(zip(zip(records["i"].tolist(), records["j"].tolist()), values))


def _threads(left: TreeCore, right: TreeCore, workers: int) -> int:
    return worth_starting(workers, (left.shape[0] + right.shape[0]) * _NANOSECONDS_A_ROW)


def _tasks(count: int, threads: int) -> list[range]:
    return even_ranges(count, count // (threads * _TASKS_A_THREAD), threads)


# On one thread the functions below do without `run`, which would add half to the time of a small
# join.


def _count_shells(
    left: TreeCore,
    right: TreeCore,
    radii: Floats,
    kernel: Kernel,
    weights: tuple[Floats, Floats] | None,
    workers: int,
) -> Floats | Indices:
    counting = _core.Counting(left, right, kernel, radii, weights, poll)
    if workers == 1:
        counting.count(None, poll)
    else:
        threads = _threads(left, right, workers)
        run(counting.count, _tasks(counting.n_parts, threads), threads)
    return counting.total()


def _list(
    left: TreeCore,
    right: TreeCore,
    radius: float,
    kernel: Kernel,
    container: str,
    workers: int,
    *,
    later_rows_only: bool = False,
    distances: bool = False,
) -> _core.Listing:
    listing = _core.Listing(left, right, kernel, radius, later_rows_only, distances)
    room = min(listing.n_rows * _PAIRS_A_ROW, _MOST_UNCOUNTED_PAIRS)
    if workers == 1 or (workers := _threads(left, right, workers)) == 1:
        remainders = [listing.fill(None, listing.buffers(1, room), poll)]
    else:
        tasks = _tasks(listing.n_leaves, workers)
        # The buffers are one allocation, because only a large one gets huge pages.
        buffers = listing.buffers(len(tasks), room // max(1, len(tasks)))
        remainders = run(partial(_fill, listing), zip(tasks, buffers), workers)
    if not any(remainders):
        return listing

    n_pairs = int(_count_shells(left, right, np.array([radius]), kernel, None, workers)[0])
    if later_rows_only:
        n_pairs = (n_pairs - listing.n_rows) // 2
    _require_room(n_pairs, container)
    tasks = [leaves for leaves in remainders if leaves]
    run(partial(_finish, listing, n_pairs / sum(map(len, tasks))), tasks, workers)
    return listing


def _fill(listing: _core.Listing, task: tuple[range, Any], poll: Poll) -> range | None:
    return listing.fill(*task, poll)


def _finish(listing: _core.Listing, pairs_a_leaf: float, leaves: range, poll: Poll) -> None:
    room = math.ceil(pairs_a_leaf * len(leaves))
    while remainder := listing.fill(leaves, listing.buffers(1, room), poll):
        leaves, room = remainder, 2 * room + 1


def _as_array(listing: _core.Listing, workers: int) -> Any:
    if (
        workers == 1
        or (workers := worth_starting(workers, listing.n_rows * _NANOSECONDS_A_ROW)) == 1
    ):
        pairs, _ = listing.allocate([None])
        listing.write(None, pairs, 0, poll)
    else:
        tasks = _tasks(listing.n_rows, workers)
        pairs, starts = listing.allocate(tasks)
        run(
            lambda i, poll: listing.write(tasks[i], pairs, starts[i], poll),
            range(len(tasks)),
            workers,
        )
    return pairs


def _require_room(n_pairs: int, container: str) -> None:
    """Ask for the memory in one piece: the system would grant it in small ones, and then kill."""
    n_bytes = n_pairs * _BYTES_A_PAIR[container]
    try:
        np.empty(n_bytes, np.uint8)
    except (MemoryError, ValueError):
        raise MemoryError(
            f"The result needs about {n_bytes / 1e9:,.1f} GB; use a smaller radius, or only count"
        ) from None
