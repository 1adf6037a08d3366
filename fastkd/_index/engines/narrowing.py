"""Searching a new engine of only the rows that a filter leaves, where that is quicker.

A scan visits every row whatever the filter, and a tree prunes only whole boxes. So once a filter
leaves few rows, a large batch does better to copy them out. The choice never changes an answer.
"""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fastkd._index.batches import at_rows
from fastkd._index.engines.bundles import Bundles
from fastkd._index.groups import Groups
from fastkd._index.request import Answer, Filter, Request, concatenate, reordered
from fastkd._index.searchers.subset import Subset

if TYPE_CHECKING:
    from fastkd._index.engines.engine import Engine

# Times are in nanoseconds.
_COUNTING_A_ROW, _SELECTING_A_ROW, _SETTING_UP = 0.05, 0.3, 20_000


def search_narrowed(engine: Engine, request: Request) -> Answer | None:
    """The answer to a filtered request, or None if the ``engine`` had better search as it is."""
    rule, n_rows = request.filter, engine.n_rows
    if (groups := rule.groups) and rule.in_group is not None and _uses_bundles(engine, groups):
        make = partial(Bundles, engine, groups, request.workers)
        return groups.derived(engine, "bundles", make).search(request)
    time = engine.batch_time(request)
    setting_up = _SETTING_UP + engine.subset_time(0)
    if time * engine.most_waste < setting_up + n_rows * _COUNTING_A_ROW or n_rows < 2:
        return None
    setting_up += n_rows * _SELECTING_A_ROW
    n_visible = _n_visible(engine, rule)
    waste = min(n_rows / max(n_visible, 1) - 1, engine.most_waste)
    copying = setting_up + engine.subset_time(n_visible)
    if not n_visible or (waste >= 1 and time * waste >= copying):
        return _search_visible(engine, request)
    if n_visible < n_rows and engine.is_slowed_by_hidden(request, n_rows - n_visible, copying):
        return _search_visible(engine, request)
    if isinstance(rule.not_in_group, np.ndarray) and time * engine.most_waste >= 2 * setting_up:
        return _search_beside_largest(engine, request)
    return None


def _uses_bundles(engine: Engine, groups: Groups) -> bool:
    can_divide = engine.n_rows >= 2 * engine.rows_at_once and engine.subset_time(0) < math.inf
    return groups.regroup and can_divide and not engine.prunes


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


def _search_beside_largest(engine: Engine, request: Request) -> Answer | None:
    """Search apart for the queries that shun a group of most rows, so that they share the rest."""
    groups, _, not_in_group = request.filter[2:5]
    assert groups and isinstance(not_in_group, np.ndarray)
    largest = groups.largest
    if groups.size_of(largest) <= engine.n_rows * 7 / 8 or largest not in not_in_group:
        return None
    shuns = not_in_group == largest
    most, others = np.flatnonzero(shuns), np.flatnonzero(~shuns)
    shared = request.replace(filter=request.filter._replace(not_in_group=largest))
    answers = [at_rows(most, engine.search_narrowing, shared.only(most))]
    if len(others):
        answers.append(at_rows(others, engine.search_narrowing, request.only(others)))
    return reordered(concatenate(answers), np.concatenate([most, others]))
