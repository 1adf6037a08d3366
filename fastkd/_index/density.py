"""Kernel density estimates over the rows of an index. ``csrc/density/`` has the sums."""

import math
import sys
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from fastkd import _core
from fastkd._core import density
from fastkd._index import threads
from fastkd._index.batches import WORKING_BYTES, in_chunks, search_in_chunks
from fastkd._index.engines.tree import spatial_order, worth_ordering
from fastkd._index.image_tree import ImageTree
from fastkd._index.index import Index
from fastkd._index.request import LIST, NEAREST, Answer, Filter, Request
from fastkd._input.arrays import Floats
from fastkd._input.mixed import BitTable
from fastkd._input.parameters import require_choice, require_real
from fastkd._input.table import Table
from fastkd._input.targets import as_sample_weight

#: The profiles with tails, which are exp(-u^power / power).
_TAIL_POWERS = {"gaussian": 2, "exponential": 1}
_ROUNDING = 2.0**-53
# Threads get many small tasks, so that one whose queries lie in a dense region holds up no other.
_QUERIES_A_TASK, _TASKS_A_THREAD = 1024, 16


class Smoothing(NamedTuple):
    """What to put on each row, and how far from the exact density the result may be."""

    profile: str
    bandwidth: float
    log_atol: float
    rtol: float

    @classmethod
    def checked(cls, kernel: Any, bandwidth: Any, atol: Any, rtol: Any) -> "Smoothing":
        """The smoothing that a user's arguments describe."""
        profile = require_choice(kernel, "The 'kernel' parameter", density.PROFILES)
        width, absolute = require_real(bandwidth, "bandwidth"), require_real(atol, "atol")
        if not sys.float_info.min <= width < math.inf:
            raise ValueError(f"bandwidth must be positive and finite, got {bandwidth!r}")
        log_atol = math.log(absolute) if absolute else -math.inf
        return cls(profile, width, log_atol, min(require_real(rtol, "rtol"), 1.0))

    @property
    def radius(self) -> float:
        """The greatest distance below the bandwidth."""
        return math.nextafter(self.bandwidth, 0)


class Density:
    """The weighted mean, over the rows of an index, of a profile of the distance to each.

    Under a norm, and under ``haversine``, it is summed in a tree. Any other metric lists the rows
    that are near enough to matter.

    Attributes
    ----------
    log_weight : float
        The logarithm of the rows' total weight.
    """

    def __init__(self, index: Index, sample_weight: Floats | None) -> None:
        if index.metric.name == "inner_product":
            raise ValueError("A density needs distances, which 'inner_product' does not give")
        self._index, self._images = index, ImageTree.of(index)
        self._weights = weights = as_sample_weight(sample_weight, index.n_rows)
        self.log_weight = self._log_total = math.log(
            index.n_rows if weights is None else weights.sum()
        )
        if weights is not None and sample_weight is not None:  # which were scaled to below 2
            self.log_weight += math.log(np.max(sample_weight)) - math.log(weights.max())
        if self._images:
            self._arranged = self._images.tree.core.arrange_weights(weights, threads.poll)

    def logarithms(self, queries: Table, smoothing: Smoothing, workers: int = 1) -> Floats:
        """The logarithm of the density at each query, normalised for Euclidean distances."""
        n_queries, n_columns = queries.shape
        log_divisor = self._log_total + _log_integral(smoothing.profile, n_columns)
        log_divisor += n_columns * math.log(smoothing.bandwidth)
        smoothing = smoothing._replace(log_atol=smoothing.log_atol + log_divisor)
        logarithms = np.empty(n_queries)

        def fill(chunk: slice, _: int) -> None:
            logarithms[chunk] = self._log_sums(queries.read(chunk), smoothing) - log_divisor

        workers = threads.worth_starting(workers, n_queries * self._index.n_rows)
        n_tasks = 1 if workers == 1 else _TASKS_A_THREAD * workers
        size = max(_QUERIES_A_TASK, n_queries // n_tasks)
        # A query is held as it was read, as an image, and twice more to be put in order.
        size = min(size, WORKING_BYTES // (4 * queries.row_bytes() + 48), n_queries // workers)
        with queries:
            in_chunks(fill, n_queries, max(size, 1), workers)
        return logarithms

    def _log_sums(self, queries: Any, smoothing: Smoothing) -> Floats:
        kernel, (profile, bandwidth, log_atol, rtol) = self._index.metric.kernel, smoothing
        # At the edge of a tophat the last bit of a distance counts, which only a search has right.
        if self._images is None or (kernel.norm == _core.LP and profile == "tophat"):
            return self._sum_lists(queries, smoothing)
        tree, metric = self._images
        (radius,) = self._images.kernel_radii(np.array([smoothing.radius]))
        arcs = metric.definition.normalisation == _core.SPHERE
        settings = profile, bandwidth, kernel.norm, kernel.p, arcs, radius, log_atol, rtol
        log_sums, images = np.empty(len(queries)), self._images.images(queries)
        order = None
        if worth_ordering(len(images), tree.n_rows, tree.n_columns):
            order = spatial_order(images)
            images = images.take(order, axis=0)
        density.sum_in_tree(settings, tree.core, self._arranged, images, log_sums, threads.poll)
        if order is not None:
            log_sums[order] = log_sums.copy()
        if profile == "exponential" and (lost := np.isinf(log_sums)).any():
            # The squares of these distances, in bandwidths, overflow. The distances may not.
            log_sums[lost] = self._sum_lists(queries[lost], smoothing)
        return log_sums

    def _sum_lists(self, queries: Any, smoothing: Smoothing) -> Floats:
        weights, log_sums = self._weights, np.empty(len(queries))
        profile, bandwidth, log_atol, rtol = smoothing
        settings = profile, bandwidth, _core.L1, 1.0, False, smoothing.radius, log_atol, rtol

        def add(rows: slice, answer: Answer) -> None:
            found = None if weights is None else weights.take(answer.indices)
            density.sum_lists(
                settings, answer.distances, found, answer.indptr, log_sums[rows], threads.poll
            )

        request = Request(LIST, radius=self._reach(queries, smoothing), by_row=True)
        is_bits = self._index.metric.definition.engine == "bits"
        search_in_chunks(self._index, (BitTable if is_bits else Table)(queries), request, add)
        return log_sums

    def _reach(self, queries: Any, smoothing: Smoothing) -> float | Floats:
        """The radius beyond which all the rows together stay within the relative tolerance."""
        if (power := _TAIL_POWERS.get(smoothing.profile)) is None:
            return smoothing.radius
        weights = self._weights
        rule = Filter(None if weights is None or weights.all() else weights == 0)
        nearest = self._index.search(Request(NEAREST, queries, filter=rule))
        # The sum is at least the nearest row's term, so the profile must fall by e^drop from there.
        drop: Any = self._log_total - math.log(max(smoothing.rtol, _ROUNDING))
        if weights is not None:
            with np.errstate(divide="ignore"):  # a query may have no neighbour
                drop = drop - np.log(weights.take(nearest.indices[:, 0], mode="clip"))
        with np.errstate(over="ignore"):
            margin = smoothing.bandwidth * (power * np.maximum(drop, 0)) ** (1 / power)
            reach: Floats = (np.hypot if power == 2 else np.add)(nearest.distances[:, 0], margin)
        return reach


def _log_integral(profile: str, dims: int) -> float:
    """The logarithm of a profile's integral over Euclidean space, at bandwidth 1."""
    log_ball = dims / 2 * math.log(math.pi) - math.lgamma(dims / 2 + 1)
    if power := _TAIL_POWERS.get(profile):
        return log_ball + dims / power * math.log(power) + math.lgamma(dims / power + 1)
    # The cosine's mean over the ball comes from its series about the ball's edge.
    ratios = (-((math.pi / 2) ** 2) / ((dims + n) * (dims + n + 1)) for n in range(2, 26, 2))
    means = {
        "tophat": 1,
        "epanechnikov": 2 / (dims + 2),
        "linear": 1 / (dims + 1),
        "cosine": sum(accumulate(ratios, mul, initial=math.pi / 2 / (dims + 1))),
    }
    return log_ball + math.log(means[profile])
