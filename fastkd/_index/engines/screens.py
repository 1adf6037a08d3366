"""The screens that a scan builds as it goes. ``csrc/scan/scan.h`` says what a screen is."""

import os
import threading
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastkd import _core
from fastkd._core import RowsCore
from fastkd._index import layouts
from fastkd._index.engines import costs, screen_choice
from fastkd._index.engines.engine import trial_question
from fastkd._index.images import in_parts, sample_rows
from fastkd._index.kernels import EUCLIDEAN, INNER_PRODUCT, MANHATTAN, Kernel
from fastkd._input.arrays import Indices, Points

_LARGE_BATCH = 64  # so many queries can do without a screen that fails them
# An index is to take under twice the memory of its rows, with a few numbers a row that others keep.
# The screens of narrow rows, or of few, may take what they need.
_MEMORY_SHARE, _RESERVED_ROW_BYTES = 0.99, 32
_FREE_ROW_BYTES, _FREE_BYTES = 48, 2**20
_FEWEST_SAVED_BYTES, _LONG_JOB = 2**16, 8192


class _Built(NamedTuple):
    """The screens for one norm. Where no projection would help, ``largest_k`` is -1."""

    plain: _core.Screen | None = None
    projected: _core.Screen | None = None
    largest_k: float | None = None
    is_fine: bool = False
    failed_trial: bool = False

    def best(self, k: int) -> _core.Screen | None:
        return self.projected if self.projected and k <= (self.largest_k or 0) else self.plain


_NOTHING = _Built()


class Screens:
    """The cache of one scan's screens, and the only part of a scan that ever changes.

    Each screen is built once the queries so far would have paid for it, so fitting is only a copy.
    A screen never changes an answer. Any thread may use the cache, and so may a forked child.
    Given the rows' ``directions``, it builds screens for inner products.
    """

    def __init__(self, rows: RowsCore, directions: RowsCore | None = None) -> None:
        self._rows, self._source = rows, directions or rows
        self._built: dict[int | None, _Built] = {}
        self._demand: dict[int, tuple[int, int]] = {}  # the calls and queries under each norm
        self._lock_by_process: dict[int, threading.Lock] = {}

    def of_view(self, view: RowsCore, rows: Indices) -> "Screens":
        """An empty cache for the ``view`` of some ``rows``."""
        return Screens(view, None if self._source is self._rows else self._source.view(rows))

    def layout(self, kernel: Kernel) -> layouts.Layout | None:
        """The screens that a long job under ``kernel`` would build, if they are worth sharing."""
        if self._source is not self._rows or self._rows.points.nbytes < _FEWEST_SAVED_BYTES:
            return None
        screens, queries = Screens(self._rows), sample_rows(self._rows, _LONG_JOB)
        with suppress(ValueError):  # a trial's distance overflowed
            screens.expect(trial_question(queries, costs.USUAL_K, kernel), queries, 1)
        for norm, built in screens._built.items():
            fields = {
                name: value.arguments() if isinstance(value, _core.Screen) else value
                for name, value in built._asdict().items()
            }
            return layouts.Layout(fields | {"norm": norm}, layouts.this_instruction_set())
        return None

    def restore(self, layout: layouts.Layout) -> None:
        """Start with the screens of a ``layout``."""
        fields = dict(layout.fields)
        norm = fields.pop("norm")
        for name in ("plain", "projected"):
            if (arguments := fields[name]) is not None:
                fields[name] = _core.Screen(self._rows, **arguments | {"norm": norm})
        self._built[norm] = _Built(**fields)

    def best(self, question: _core.Question, n_queries: int) -> _core.Screen | None:
        """The fastest screen for ``question`` of those that have been built, or else None."""
        norm, k, _ = _core.screen_needs(question)
        built = self._built.get(norm, _NOTHING)
        return None if built.failed_trial and n_queries >= _LARGE_BATCH else built.best(k)

    def expect(
        self, question: _core.Question, queries: Points, workers: int, are_rows: bool = False
    ) -> None:
        """Count these queries, which may be the rows, and build any screen that is now worth it."""
        norm, k, is_own_norm = _core.screen_needs(question)
        if norm is None or not self._rows.shape[0]:
            return
        n_calls, before = self._demand.get(norm, (0, 0))
        n_queries = before + len(queries)
        self._demand[norm] = n_calls + 1, n_queries  # a count lost in a race only delays a screen
        has_doubled = n_queries.bit_length() > before.bit_length()
        if not has_doubled and self.best(question, len(queries)):
            return
        # A forked child must not wait for a lock that another thread of its parent held.
        with self._lock_by_process.setdefault(os.getpid(), threading.Lock()):
            built = self._with_bytes(self._built.get(norm, _NOTHING), norm, k, workers, are_rows)
            if norm == _core.L2 or (norm == _core.L1 and is_own_norm):
                built = self._after_trial(built, norm, k, queries, workers)
            may_fail = is_own_norm and built.failed_trial
            self._built[norm] = built._replace(failed_trial=may_fail)

    def _with_bytes(self, built: _Built, norm: int, k: int, workers: int, are_rows: bool) -> _Built:
        """``built``, and a projected or a plain screen of bytes if the time has come for one."""
        source, (n_calls, n_queries) = self._source, self._demand[norm]
        is_untried = norm == _core.L2 and built.largest_k is None
        if is_untried and screen_choice.worth_projecting(source, n_queries):
            if found := screen_choice.find_projection(source, k, n_queries, are_rows):
                projected = self._build(norm, _core.BYTES, workers, components=found.components)
                return _Built(projected=projected, largest_k=found.largest_k)
            built = built._replace(largest_k=-1)
        if built.best(k) or not screen_choice.worth_encoding(source, norm, n_queries, n_calls):
            return built
        return built._replace(plain=self._build(norm, _core.BYTES, workers, beside=built.projected))

    def _after_trial(
        self, built: _Built, norm: int, k: int, queries: Points, workers: int
    ) -> _Built:
        """``built``, with fine codes in place of bytes that fail on some of these ``queries``."""
        if not (screen := built.best(k)):
            return built
        rows, n_queries = self._rows, self._demand[norm][1]
        kernel = (
            MANHATTAN if norm == _core.L1 else EUCLIDEAN if self._source is rows else INNER_PRODUCT
        )
        tried_k = min(k or costs.USUAL_K, rows.shape[0])
        work = screen_choice.trial_work(rows, screen, kernel, queries, tried_k, n_queries)
        can_refine = norm == _core.L2 and not built.is_fine
        if can_refine and screen_choice.worth_refining(rows, work, tried_k, n_queries):
            projected = None if screen is built.projected else built.projected
            fine = self._build(norm, _core.FINE, workers, beside=projected)
            built = built._replace(plain=fine, projected=projected, is_fine=True)
            return self._after_trial(built, norm, k, queries, workers)
        return built._replace(failed_trial=work > costs.estimating_work(*rows.shape, tried_k))

    def _build(
        self,
        norm: int,
        layout: int,
        workers: int,
        components: NDArray[np.float32] | None = None,
        beside: _core.Screen | None = None,
    ) -> _core.Screen:
        source, n_rows = self._source, self._rows.shape[0]
        by_length = source is not self._rows
        row_bytes = _MEMORY_SHARE * source.points[:1].nbytes - _RESERVED_ROW_BYTES
        row_bytes -= 0 if source.scales is None else source.scales[:1].nbytes
        room = row_bytes * n_rows - (beside.memory.nbytes if beside else 0)
        most_bytes = int(max(room, _FREE_ROW_BYTES * n_rows, _FREE_BYTES))
        return filled(
            _core.Screen(source, norm, layout, most_bytes, components, by_length), source, workers
        )


def filled(screen: _core.Screen, source: RowsCore, workers: int = 1) -> _core.Screen:
    """A new ``screen``, with the codes of its ``source``."""
    screen.finish(in_parts(lambda rows: screen.fill(rows.start, rows.stop), source, workers))
    return screen
