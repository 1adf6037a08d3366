"""Searching a new engine of only the rows that a filter leaves, where that is quicker.

A scan visits every row whatever the filter, and a tree prunes only whole boxes. So once a filter
leaves few rows, a large batch does better to copy them out. The choice never changes an answer.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fastkd._index.batches import at_rows
from fastkd._index.request import Answer, Filter, Request, concatenate, offsets
from fastkd._index.searchers.subset import Subset
from fastkd._input.arrays import Array, Indices

if TYPE_CHECKING:
    from fastkd._index.engines.engine import Engine

# Times are in nanoseconds.
_COUNTING_A_ROW, _SELECTING_A_ROW, _SETTING_UP = 0.05, 0.3, 100_000


def search_narrowed(engine: Engine, request: Request) -> Answer | None:
    """The answer to a filtered request, or None if the ``engine`` had better search as it is."""
    rule, n_rows = request.filter, engine.n_rows
    time = engine.batch_time(request)
    setting_up = _SETTING_UP + engine.subset_time(0)
    if time * engine.most_waste < setting_up + n_rows * _COUNTING_A_ROW or n_rows < 2:
        return None
    setting_up += n_rows * _SELECTING_A_ROW
    if n_visible := _n_visible(engine, rule):
        waste = min(n_rows / n_visible - 1, engine.most_waste)
        if waste < 1 or time * waste < setting_up + engine.subset_time(n_visible):
            return _search_by_label(engine, request, time * engine.most_waste / setting_up)
    return _search_visible(engine, request)


def _n_visible(engine: Engine, rule: Filter) -> int:
    """At most how many rows are left by those parts of the filter that all queries share."""
    n_visible = engine.n_rows
    if rule.hidden is not None:
        n_visible -= int(np.count_nonzero(rule.hidden))
    if rule.groups and isinstance(rule.in_group, int) and not engine.keeps_groups_apart:
        n_visible = min(n_visible, rule.groups.size_of(rule.in_group))
    if rule.groups and isinstance(rule.not_in_group, int):
        n_visible = min(n_visible, engine.n_rows - rule.groups.size_of(rule.not_in_group))
    return n_visible


def _search_visible(engine: Engine, request: Request) -> Answer:
    """Search a copy of the rows that the shared parts of the filter leave."""
    hidden, own_rows, groups, in_group, not_in_group, _ = request.filter
    kept = np.ones(engine.n_rows, bool) if hidden is None else np.logical_not(hidden)
    if groups and isinstance(in_group, int):
        kept &= groups.numbers == in_group
        in_group = None
    if groups and isinstance(not_in_group, int):
        kept &= groups.numbers != not_in_group
        not_in_group = None
    groups = None if in_group is None and not_in_group is None else groups
    rule = Filter(None, own_rows, groups, in_group, not_in_group)
    if not kept.any():  # not every engine can be empty, so it gets one row, which is hidden
        kept[0] = True
        rule = rule.hiding(kept)
    rows = np.flatnonzero(kept)
    return Subset(engine.subset(rows, request.workers), kept, rows).search(
        request.replace(filter=rule)
    )


def _search_by_label(engine: Engine, request: Request, most_parts: float) -> Answer | None:
    """Search apart for the queries whose own label leaves few rows, so that they can share them."""
    groups, in_group, not_in_group = request.filter[2:5]
    if isinstance(in_group, np.ndarray) and not engine.prunes:
        labels, counts = np.unique(in_group, return_counts=True)
        if len(labels) <= most_parts:
            parts = np.split(in_group.argsort(kind="stable"), counts.cumsum()[:-1])
            changes = [{"in_group": label} for label in labels.tolist()]
            return _search_in_parts(engine, request, parts, changes)
    if groups and isinstance(not_in_group, np.ndarray) and most_parts > 2:
        largest = int(groups.sizes.argmax())
        if (
            groups.size_of(largest) > engine.n_rows * 7 / 8
            and (most := not_in_group == largest).any()
        ):
            parts = [np.flatnonzero(most), np.flatnonzero(~most)]
            return _search_in_parts(engine, request, parts, [{"not_in_group": largest}, {}])
    return None


def _search_in_parts(
    engine: Engine, request: Request, parts: list[Indices], changes: list[dict[str, Any]]
) -> Answer:
    """Search for each part of the queries with some ``changes`` to its filter."""
    answers = []
    for part, change in zip(parts, changes):
        asked = request.part(part, request.queries[part], request.workers)
        asked = asked.replace(filter=asked.filter._replace(**change))
        answers.append(at_rows(part, engine.search_narrowing, asked))
    return _reordered(concatenate(answers), np.concatenate(parts))


def _reordered(answer: Answer, queries: Indices) -> Answer:
    """The answer in order of query, given which of the ``queries`` each of its entries is for."""
    order, indptr = np.empty_like(queries), None
    order[queries] = np.arange(len(queries))
    if answer.indptr is not None:
        counts = np.diff(answer.indptr)[order]
        indptr = offsets(counts)
        order = np.repeat(answer.indptr[order] - indptr[:-1], counts) + np.arange(indptr[-1])

    def ordered(values: Array | None) -> Array | None:
        return None if values is None else values.take(order, axis=0)

    return Answer(*map(ordered, answer._replace(indptr=None)))._replace(indptr=indptr)
