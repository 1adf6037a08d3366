"""Searching a new engine of only the rows that a filter leaves, where that is quicker.

A scan visits every row whatever the filter, and a tree prunes only whole boxes. So once a filter
leaves few rows, a large batch does better to copy them out. The choice never changes an answer.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from fastkd._index.batches import at_rows
from fastkd._index.engines.bundles import Bundles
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
    n_visible = _n_visible(engine, rule)
    waste = min(n_rows / max(n_visible, 1) - 1, engine.most_waste)
    if not n_visible or (waste >= 1 and time * waste >= setting_up + engine.subset_time(n_visible)):
        return _search_visible(engine, request)
    if time * engine.most_waste < 2 * setting_up:
        return None
    answer = None
    if isinstance(rule.in_group, np.ndarray) and not engine.prunes:
        answer = _search_bundles(engine, request, time)
    if answer is None and isinstance(rule.not_in_group, np.ndarray):
        answer = _search_beside_largest(engine, request)
    return answer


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
    subset = engine.subsets(request.workers)(rows)
    return Subset(subset, rows, engine.n_rows).search(request.replace(filter=rule))


def _search_bundles(engine: Engine, request: Request, time: float) -> Answer | None:
    """Search only their own groups' rows for the queries, wherever that is quicker."""
    rule, n_rows = request.filter, engine.n_rows
    assert rule.groups and isinstance(rule.in_group, np.ndarray)
    query_time = time / len(rule.in_group)
    # With as many queries as rows, a bundle of this size takes as long to search as to set up.
    size = math.sqrt(_SETTING_UP * n_rows / (query_time * engine.most_waste))
    bundles = Bundles(rule.groups.numbers, rule.in_group, max(int(size), 1))
    waste = np.minimum(n_rows / np.maximum(bundles.n_rows, 1) - 1, engine.most_waste)
    copying = engine.subset_time(n_rows) * bundles.n_rows / n_rows
    savings = bundles.n_queries * query_time * waste - copying - _SETTING_UP
    pays = (waste >= 1) & (savings > 0)
    if savings[pays].sum() <= engine.subset_time(0):
        return None

    subset, parts, answers = engine.subsets(request.workers), [], []
    for queries, rows, is_mixed in bundles.chosen(pays):
        asked = _part(request, queries)
        if not is_mixed:
            groups = None if rule.not_in_group is None else rule.groups
            asked = asked.replace(filter=asked.filter._replace(groups=groups, in_group=None))
        parts.append(queries)
        answers.append(at_rows(queries, Subset(subset(rows), rows, n_rows).search, asked))
    if len(others := bundles.other_queries(pays)):
        parts.append(others)
        answers.append(at_rows(others, engine._search_all, _part(request, others)))
    return _reordered(concatenate(answers), np.concatenate(parts))


def _search_beside_largest(engine: Engine, request: Request) -> Answer | None:
    """Search apart for the queries that shun a group of most rows, so that they share the rest."""
    groups, _, not_in_group = request.filter[2:5]
    assert groups and isinstance(not_in_group, np.ndarray)
    largest = int(groups.sizes.argmax())
    if groups.size_of(largest) <= engine.n_rows * 7 / 8 or largest not in not_in_group:
        return None
    shuns = not_in_group == largest
    most, others = np.flatnonzero(shuns), np.flatnonzero(~shuns)
    shared = request.replace(filter=request.filter._replace(not_in_group=largest))
    answers = [at_rows(most, engine.search_narrowing, _part(shared, most))]
    if len(others):
        answers.append(at_rows(others, engine.search_narrowing, _part(request, others)))
    return _reordered(concatenate(answers), np.concatenate([most, others]))


def _part(request: Request, queries: Indices) -> Request:
    return request.part(queries, request.queries[queries], request.workers)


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
