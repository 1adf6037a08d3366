"""The engine for rows of bits. ``csrc/bits/bits.h`` describes it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastkd import _core
from fastkd._index import threads
from fastkd._index.engines import costs
from fastkd._index.engines.choose import choose_engine
from fastkd._index.engines.engine import Engine, Subsets
from fastkd._index.request import Answer, Request
from fastkd._input.arrays import Array, as_points, error_at, require_finite

# With fewer columns, a tree finds the few distinct rows sooner.
_FEWEST_HAMMING_BITS = 32
_TRANSPOSE_NANOSECONDS_PER_BIT = 0.15
_VALUES_PER_CHECK = 1 << 16


class Bits(Engine):
    """Rows of bits under one of the formulas of ``_core.BitsCore``. It owns a copy of them.

    In rows and queries each value is a bit, which is set unless the value is 0. If ``n_bits`` is
    given, each value is instead a byte from ``np.packbits``.
    """

    skips_repeats = True
    # The rows are padded to strips of 512, so a bundle of under twice this many takes one strip.
    rows_at_once = 256

    def __init__(self, rows: Array, formula: str, n_bits: int | None = None) -> None:
        self.n_rows, self._n_columns = rows.shape
        self._is_packed, self._n_bits = n_bits is not None, n_bits or self._n_columns
        self._formula = formula
        self._core = _core.BitsCore(self._packed(rows), self._n_bits, formula, threads.poll)

    def points(self) -> Array:
        """A copy of the rows, packed if they were given so."""
        packed = self._core.packed()
        if self._is_packed:
            return np.pad(packed, [(0, 0), (0, self._n_columns - packed.shape[1])])
        return np.unpackbits(packed, axis=1, count=self._n_bits)

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        return super().search(request.replace(queries=self._packed(request.queries)))

    def subsets(self, workers: int) -> Subsets:
        """See ``Engine``. Their queries are already packed."""
        packed = self._core.packed()
        return lambda rows: Bits(packed[rows], self._formula, self._n_bits)

    def subset_time(self, n_rows: int) -> float:
        """See ``Engine``."""
        return (self.n_rows + n_rows) * (self._n_bits + 64) * _TRANSPOSE_NANOSECONDS_PER_BIT

    def batch_time(self, request: Request) -> float:
        """See ``Engine``."""
        return costs.USUAL_K * super().batch_time(request)

    def _packed(self, rows: Array) -> NDArray[np.uint8]:
        if self._is_packed:
            return _checked_bytes(rows, self._n_bits)
        if rows.dtype.kind == "f":
            require_finite(rows, "X")
            rows = rows != 0
        return np.ascontiguousarray(np.packbits(rows, axis=1))

    def _search(
        self, question: _core.Question, queries: Any, start: int, stop: int, poll: threads.Poll
    ) -> None:
        self._core.search(question, queries, start, stop, poll)

    def _query_cost(self) -> float:
        return costs.bits_neighbour_time(self.n_rows, self._n_bits)


class HammingBits(Bits):
    """Rows of zeros and ones under the Hamming kernel, for which any value is a valid query."""

    def __init__(self, rows: Array) -> None:
        super().__init__(rows, "differing bits")

    @staticmethod
    def suits(rows: Array) -> bool:
        """Whether these rows are better stored as bits."""
        return rows.shape[1] >= _FEWEST_HAMMING_BITS and _is_binary(rows)

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        if _is_binary(request.queries):
            return super().search(request)
        queries = as_points(request.queries, "X")
        require_finite(queries, "X")
        engine = choose_engine(as_points(self.points(), "X"), request.kernel, "brute", owned=True)
        return engine.search(request.replace(queries=queries))


def _is_binary(rows: Array) -> bool:
    if rows.dtype == bool:
        return True
    step = max(1, _VALUES_PER_CHECK // rows.shape[1])
    blocks = (rows[start : start + step] for start in range(0, len(rows), step))
    return all(((block == 0) | (block == 1)).all() for block in blocks)


def _checked_bytes(rows: Array, n_bits: int) -> NDArray[np.uint8]:
    """The bytes that hold each row's first ``n_bits``, if the rows are bytes with no other bit."""
    with np.errstate(invalid="ignore"):
        packed = rows.astype(np.uint8, copy=False)
    if packed is not rows and (changed := packed != rows).any():
        raise error_at(changed, "Packed bits are bytes from 0 to 255, but row {row} of X is not")
    spare = ~np.packbits(np.arange(8 * rows.shape[1]) < n_bits)[n_bits // 8 :]
    if (stray := np.asarray((packed[:, n_bits // 8 :] & spare).any(axis=1))).any():
        raise error_at(stray, f"Row {{row}} of X has a bit set beyond the first n_bits={n_bits}")
    return np.ascontiguousarray(packed[:, : (n_bits + 7) // 8])
