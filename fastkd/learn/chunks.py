"""Cutting a batch of queries into chunks, so that the working set does not grow with the batch."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from fastkd._index import threads
from fastkd._index.progress import progress
from fastkd._input.sparse import is_sparse
from fastkd.learn.validation import Table

Result = TypeVar("Result")

#: What one thread may hold for the chunk it is working on.
WORKING_BYTES = 48 * 2**20
# A tree visits a chunk's queries in spatial order, which pays more the more of them there are.
_MAX_ROWS = 2**19
_VALUES_A_BLOCK = 2**16
_BAR_STEPS = 20
_MIN_ROWS_A_BAR_STEP = 2**10


def chunk_rows(X: Table, bytes_a_row: int) -> int:
    """How many rows of ``X`` fit in a chunk, if each takes ``bytes_a_row`` beside its own copy."""
    n_rows, n_columns = X.shape
    stored = 2 * X.nnz // n_rows if is_sparse(X) else n_columns
    return min(_MAX_ROWS, WORKING_BYTES // (bytes_a_row + 8 * int(stored) + 1) or 1)


def split(n_rows: int, size: int, workers: int = 1, verbose: bool = False) -> list[slice]:
    """Equal chunks of at most ``size`` rows: one, or the same number for each worker."""
    if verbose:
        size = min(size, max(n_rows // _BAR_STEPS, _MIN_ROWS_A_BAR_STEP))
    parts = threads.even_ranges(n_rows, size, workers if n_rows > size else 1)
    return [slice(part.start, part.stop) for part in parts]


def vote_blocks(n_rows: int, values_a_row: int) -> list[slice]:
    """A chunk's rows in blocks so small that a vote's temporary arrays stay in the cache."""
    size = _VALUES_A_BLOCK // values_a_row or 1
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def run_chunks(
    task: Callable[[slice, int], Result],
    chunks: Sequence[slice],
    workers: int = 1,
    verbose: bool = False,
    description: str = "Searching",
) -> list[Result]:
    """The results of ``task(chunk, workers_for_it)`` for each chunk, in order.

    Whole chunks go to the threads, so that converting and voting are parallel too. If there are
    too few chunks for that, each is given all the workers in turn.
    """
    outer, inner = (workers, 1) if len(chunks) >= workers else (1, workers)
    total = sum(chunk.stop - chunk.start for chunk in chunks)
    with progress(verbose, total, description) as advance:

        def run_one(chunk: slice, poll: threads.Poll) -> Result:
            result = task(chunk, inner)
            advance(chunk.stop - chunk.start)
            return result

        return threads.run(run_one, chunks, outer)
