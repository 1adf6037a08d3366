"""Column statistics of training data, at any scale and in a fixed working set."""

import warnings
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from fastkd.search.arrays import Floats, as_points, require_finite

MapBlocks: TypeAlias = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]

_VALUES_PER_BLOCK = 1 << 17
_SAMPLE_ROWS = 256
# A row this many typical spreads out in two columns leaves little of the others in a float64
# covariance, whose entries are squares.
_SWAMPING_SPREADS = 1e7


class Table:
    """The rows of ``X``, divided by ``divisors`` if given, read in blocks of a fixed size."""

    def __init__(self, X: Any, map_blocks: MapBlocks, divisors: Floats | None = None) -> None:
        self.n_rows, self.n_columns = X.shape
        self._X, self._map_blocks, self._divisors = X, map_blocks, divisors
        self._step = max(_VALUES_PER_BLOCK // self.n_columns, _SAMPLE_ROWS)

    @cached_property
    def centre(self) -> Floats:
        """Each column's median in a sample: a value of the data that no huge row can move."""
        middle: Floats = self._sample[:, self._sample.shape[1] // 2].copy()
        return middle

    def deviations(self, ddof: int) -> Floats:
        """Each column's standard deviation, which is exactly 0 for a constant one."""
        units, scatter, count = self._scatter(None, cross_terms=False)
        return units * np.sqrt(scatter / max(count - ddof, 1))

    def standardizing_divisors(self) -> Floats:
        """The standard deviations, with 1 for each constant column."""
        deviations = self.deviations(ddof=0)
        return np.where(deviations > 0, deviations, 1.0)

    def covariance(self) -> tuple[Floats, Floats]:
        """A unit for each column, and the covariance (ddof=1) measured in those units."""
        with np.errstate(over="ignore"):
            gaps = np.abs(self._sample - self.centre[:, None])
            spreads = np.array([np.median(row[row > 0]) if row.any() else np.inf for row in gaps])
            limits = _SWAMPING_SPREADS * spreads
        units, scatter, count = self._scatter(limits, cross_terms=True)
        if count < self.n_rows:
            warnings.warn(
                f"{self.n_rows - count} row(s) of X lie so far from the rest, as no-data markers "
                "do, that they were left out of the covariance. Pass V or VI to choose otherwise.",
                RuntimeWarning,
                stacklevel=2,
            )
        return units, scatter / max(count - 1, 1)

    @cached_property
    def _sample(self) -> Floats:
        rows = self._X[:: max(1, self.n_rows // _SAMPLE_ROWS)]
        (columns,) = self._map_blocks(partial(_columns, divisors=self._divisors), [rows])
        # A row that is not finite is refused later, by code that knows its number.
        return np.sort(np.nan_to_num(columns), axis=1)

    def _scatter(self, limits: Floats | None, cross_terms: bool) -> tuple[Floats, Floats, int]:
        """Column units, sums of products about the mean in those units, and the rows counted."""
        read = partial(_columns, divisors=self._divisors, centre=self.centre, limits=limits)
        starts = range(0, self.n_rows, self._step)
        blocks = [self._X[start : start + self._step] for start in starts]
        largest = np.zeros(self.n_columns)
        for i, peaks in enumerate(self._map_blocks(partial(_peaks, read), blocks)):
            if not np.isfinite(peaks).all():
                require_finite(as_points(blocks[i], "X"), "X", starts[i])
            largest = np.maximum(largest, peaks)
        # Dividing by a power of two is exact, and keeps every square within range.
        units = np.ldexp(0.5, np.frexp(largest)[1])
        summarize = partial(_sums, read, units, self.centre / units, cross_terms)
        count, sums, products = 0, np.zeros(self.n_columns), np.zeros(())
        for block_count, block_sums, block_products in self._map_blocks(summarize, blocks):
            count, sums, products = (
                count + block_count,
                sums + block_sums,
                products + block_products,
            )
        # The centre is within about a deviation of the mean, so little cancels here.
        shift = np.outer(sums, sums) if cross_terms else sums * sums
        return units, products - shift / max(count, 1), count


def _columns(
    block: Any, divisors: Floats | None, centre: Floats | None = None, limits: Floats | None = None
) -> Floats:
    """A block transposed, as NumPy sums fastest and best along rows, without swamping points."""
    columns = np.array(as_points(block, "X").T, np.float64, order="C")
    if divisors is not None:
        columns /= divisors[:, None]
    if centre is None or limits is None:
        return columns
    with np.errstate(over="ignore"):
        far = np.abs(columns - centre[:, None]) > limits[:, None]
    if far.any():
        return columns[:, (far.sum(axis=0) < 2) | ~np.isfinite(columns).all(axis=0)]
    return columns


def _peaks(read: Callable[[Any], Floats], block: Any) -> Floats:
    peaks: Floats = np.abs(read(block)).max(axis=1, initial=0.0)
    return peaks


def _sums(
    read: Callable[[Any], Floats], units: Floats, centre: Floats, cross_terms: bool, block: Any
) -> tuple[int, Floats, Floats]:
    columns = read(block)
    columns /= units[:, None]
    columns -= centre[:, None]
    products = columns @ columns.T if cross_terms else np.square(columns).sum(axis=1)
    return columns.shape[1], columns.sum(axis=1), products
