"""Column statistics of training data, at any scale and in a fixed working set."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastkd import _core
from fastkd._index.batches import from_row
from fastkd._index.metrics.markers import find_markers, has_suspects, warn_of_markers
from fastkd._input.arrays import Floats, Indices, as_points, require_finite

MapBlocks: TypeAlias = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]

_VALUES_PER_BLOCK = 1 << 17
_SAMPLE_ROWS = 256
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_SMALL_OUTLIERS = 0.02
_SMALLEST = float(np.finfo(np.float64).smallest_normal)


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


class ColumnStatistics:
    """Estimates from some ``rows`` of ``X`` (None for all), divided by ``divisors`` if given.

    ``X`` is only read through ``map_blocks(function, slices_of_X)``, which returns each slice's
    result in order. The slices depend on the shape alone, so an array spread over a cluster gives
    the same bits as one in memory.
    """

    def __init__(
        self, X: Any, rows: Indices | None, map_blocks: MapBlocks, divisors: Floats | None = None
    ) -> None:
        self.n_rows, self.n_columns = X.shape[0] if rows is None else len(rows), X.shape[1]
        self._X, self._rows, self._map_blocks, self._divisors = X, rows, map_blocks, divisors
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
        units, scatter, count = self._scatter(partial(_products, self._measured, self.centre))
        warn_of_markers(self.n_rows - count, "the covariance")
        return units, scatter / max(count - 1, 1)

    def factor(self, scales: Floats) -> Floats:
        """A matrix ``R`` such that ``R.T @ R`` is the covariance of the rows times ``scales``.

        Forming a covariance squares the condition number, and so loses the directions in which
        the rows vary by less than 1e-8 of their spread. Factoring the rows themselves keeps them.
        """
        summarize = partial(_triangle, self._measured, self.centre, scales)
        triangle, count = np.zeros((self.n_columns + 1,) * 2), 0
        for part, n_rows in self._map_blocks(summarize, self._blocks()):
            triangle, count = _upper_factor(np.vstack([triangle, part])), count + n_rows
        # The first column was all ones, so what is left without it is about the mean.
        factor: Floats = triangle[1:, 1:] / np.sqrt(max(count - 1, 1))
        return factor

    def rounding(self) -> Floats:
        """For each column, a generous estimate of the error that its values were stored with."""
        raw = self._raw_sample
        with np.errstate(over="ignore", under="ignore"):
            # The numbers decide this, not their dtype, which must never change an answer.
            single = (raw.astype(np.float32) == raw).all(axis=1) & (raw % 1 != 0).any(axis=1)
            typical = np.median(np.abs(self._sample), axis=1)
        rounding: Floats = typical * np.where(single, 2.0**-20, 2.0**-47)
        return rounding

    @property
    def _measured(self) -> Callable[[Any], Floats]:
        return partial(_without_markers, self._divisors, self._raw_sample)

    def of_each_block(self, function: Callable[[Any], Any]) -> Iterable[Any]:
        """What ``function`` makes of each block of the rows, as they are in ``X``."""
        return self._map_blocks(function, self._blocks())

    def _take(self, which: slice | Indices) -> Any:
        return self._X[which if self._rows is None else self._rows[which]]

    def _blocks(self) -> list[Any]:
        return [self._take(slice(i, i + self._step)) for i in range(0, self.n_rows, self._step)]

    @cached_property
    def _raw_sample(self) -> Floats:
        """Some rows as sorted columns. They are unevenly spaced, as markers may be evenly."""
        rows: slice | Indices = slice(None)
        if self.n_rows > _SAMPLE_ROWS:
            places = np.arange(1, _SAMPLE_ROWS + 1) * _GOLDEN_RATIO % 1 * self.n_rows
            rows = np.unique(places.astype(np.intp))
        (columns,) = self._map_blocks(_columns, [self._take(rows)])
        # A row that is not finite is refused later, by code that knows its number.
        return np.sort(np.nan_to_num(columns), axis=1)

    @cached_property
    def _sample(self) -> Floats:
        divisors = self._divisors
        return self._raw_sample if divisors is None else self._raw_sample / divisors[:, None]

    def _scatter(self, summarize: Callable[[Any], _Sums]) -> tuple[Floats, Floats, int]:
        """Column units, sums of products about the mean in those units, and the rows counted."""
        total: _Sums | None = None
        for i, sums in enumerate(self._map_blocks(summarize, self._blocks())):
            if not np.isfinite(sums.offsets).all():
                self._require_finite(i * self._step)
            with np.errstate(under="ignore"):
                total = sums if total is None else total.plus(sums)
        assert total is not None
        return total.units, total.about_mean(), total.n_rows

    def _require_finite(self, start: int) -> None:
        """Name the first bad row from the block at ``start`` on, by its number in ``X``."""
        first = start if self._rows is None else int(self._rows[start])
        for row in range(first, self._X.shape[0], self._step):
            from_row(row, require_finite, as_points(self._X[row : row + self._step], "X"), "X")


def _squares(divisors: Floats | None, centre: Floats, block: Any) -> _Sums:
    points = as_points(block, "X")
    points = points if divisors is None else points / divisors
    return _Sums(len(points), *_core.column_sums(points, centre))


def _products(read: Callable[[Any], Floats], centre: Floats, block: Any) -> _Sums:
    columns = read(block)
    with np.errstate(all="ignore"):
        largest = np.maximum(np.abs(columns).max(axis=1, initial=_SMALLEST), np.abs(centre))
        units = np.ldexp(0.5, np.frexp(largest)[1])
        columns /= units[:, None]
        columns -= (centre / units)[:, None]
        return _Sums(columns.shape[1], units, columns.sum(axis=1), columns @ columns.T)


def _triangle(
    read: Callable[[Any], Floats], centre: Floats, scales: Floats, block: Any
) -> tuple[Floats, int]:
    """The R of a QR factorisation of the scaled rows, after a column of ones; and their number."""
    offsets = (read(block).T / 2 - centre / 2) * scales * 2
    return _upper_factor(np.column_stack([np.ones(len(offsets)), offsets])), len(offsets)


def _upper_factor(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, "r"))


def _without_markers(divisors: Floats | None, sample: Floats, block: Any) -> Floats:
    """The columns of a block, without the finite rows that hold a no-data marker."""
    columns = _columns(block)
    if has_suspects(columns):
        marked = np.any(list(map(find_markers, columns, sample)), axis=0)
        columns = columns.compress(~marked | ~np.isfinite(columns).all(axis=0), axis=1)
    if divisors is not None:
        columns /= divisors[:, None]
    return columns


def _columns(block: Any) -> Floats:
    """A block transposed, as NumPy sums fastest and best along rows."""
    return np.array(as_points(block, "X").T, np.float64, order="C")
