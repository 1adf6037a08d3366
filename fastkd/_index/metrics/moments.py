"""Column statistics of training data, at any scale and in a fixed working set."""

import warnings
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastkd import _core
from fastkd._input.arrays import Floats, as_points, require_finite

MapBlocks: TypeAlias = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]

_VALUES_PER_BLOCK = 1 << 17
_SAMPLE_ROWS = 256
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_SMALL_OUTLIERS = 0.02
_SMALLEST = float(np.finfo(np.float64).smallest_normal)
# A row this many typical spreads out in two columns leaves little of the others in a float64
# covariance, whose entries are squares.
_SWAMPING_SPREADS = 1e7


class _Sums(NamedTuple):
    """Some rows' offsets from the centre, summed, in units that keep every square within range."""

    n_rows: int
    units: Floats  # powers of two, so that changing them is exact
    offsets: Floats
    products: Floats  # the squares, or a matrix of all products

    def in_units(self, units: Floats) -> "_Sums":
        ratios = self.units / units
        products = self.products * self._pairs(ratios)
        return _Sums(self.n_rows, units, self.offsets * ratios, products)

    def plus(self, other: "_Sums") -> "_Sums":
        units = np.maximum(self.units, other.units)
        a, b = self.in_units(units), other.in_units(units)
        return _Sums(a.n_rows + b.n_rows, units, a.offsets + b.offsets, a.products + b.products)

    def about_mean(self) -> Floats:
        # The centre is within about a deviation of the mean, so little cancels here.
        return self.products - self._pairs(self.offsets) / max(self.n_rows, 1)

    def _pairs(self, values: Floats) -> Floats:
        return np.outer(values, values) if self.products.ndim == 2 else values * values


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

    @cached_property
    def origin(self) -> Floats:
        """What to subtract from each column before it is scaled, in the units of ``X``.

        It is about the value nearest to zero. That removes a common offset, but unlike the median
        it takes no digits from small values, even where most rows are no-data markers.
        """
        rank = int(_SMALL_OUTLIERS * self._raw_sample.shape[1])
        places = np.abs(self._raw_sample).argsort(axis=1, kind="stable")[:, rank, None]
        return np.take_along_axis(self._raw_sample, places, axis=1).ravel()

    def deviations(self, ddof: int) -> Floats:
        """Each column's standard deviation, which is exactly 0 for a constant one."""
        units, scatter, count = self._scatter(partial(_squares, self._divisors, self.centre))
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
        units, scatter, count = self._scatter(
            partial(_products, self._divisors, self.centre, limits)
        )
        if count < self.n_rows:
            warnings.warn(
                f"{self.n_rows - count} row(s) of X lie so far from the rest, as no-data markers "
                "do, that they were left out of the covariance. Pass V or VI to choose otherwise.",
                RuntimeWarning,
                stacklevel=2,
            )
        return units, scatter / max(count - 1, 1)

    @cached_property
    def _raw_sample(self) -> Floats:
        """Some rows as sorted columns. They are unevenly spaced, as markers may be evenly."""
        rows = self._X
        if self.n_rows > _SAMPLE_ROWS:
            places = np.arange(1, _SAMPLE_ROWS + 1) * _GOLDEN_RATIO % 1 * self.n_rows
            rows = rows[np.unique(places.astype(np.intp))]
        (columns,) = self._map_blocks(partial(_columns, None), [rows])
        # A row that is not finite is refused later, by code that knows its number.
        return np.sort(np.nan_to_num(columns), axis=1)

    @cached_property
    def _sample(self) -> Floats:
        divisors = self._divisors
        return self._raw_sample if divisors is None else self._raw_sample / divisors[:, None]

    def _scatter(self, summarize: Callable[[Any], _Sums]) -> tuple[Floats, Floats, int]:
        """Column units, sums of products about the mean in those units, and the rows counted."""
        starts = range(0, self.n_rows, self._step)
        blocks = [self._X[start : start + self._step] for start in starts]
        total: _Sums | None = None
        for i, sums in enumerate(self._map_blocks(summarize, blocks)):
            if not np.isfinite(sums.offsets).all():
                require_finite(as_points(blocks[i], "X"), "X", starts[i])
            with np.errstate(under="ignore"):
                total = sums if total is None else total.plus(sums)
        assert total is not None
        return total.units, total.about_mean(), total.n_rows


def _squares(divisors: Floats | None, centre: Floats, block: Any) -> _Sums:
    points = as_points(block, "X")
    points = points if divisors is None else points / divisors
    return _Sums(len(points), *_core.column_sums(points, centre))


def _products(divisors: Floats | None, centre: Floats, limits: Floats, block: Any) -> _Sums:
    """Rows that are beyond the ``limits`` in two columns are left out."""
    columns = _columns(divisors, block)
    with np.errstate(all="ignore"):
        far = np.abs(columns - centre[:, None]) > limits[:, None]
        if far.any():
            columns = columns[:, (far.sum(axis=0) < 2) | ~np.isfinite(columns).all(axis=0)]
        largest = np.maximum(np.abs(columns).max(axis=1, initial=_SMALLEST), np.abs(centre))
        units = np.ldexp(0.5, np.frexp(largest)[1])
        columns /= units[:, None]
        columns -= (centre / units)[:, None]
        return _Sums(columns.shape[1], units, columns.sum(axis=1), columns @ columns.T)


def _columns(divisors: Floats | None, block: Any) -> Floats:
    """A block transposed, as NumPy sums fastest and best along rows."""
    columns = np.array(as_points(block, "X").T, np.float64, order="C")
    if divisors is not None:
        columns /= divisors[:, None]
    return columns
