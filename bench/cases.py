"""What a benchmark row is made of.

A row is a generator of cases, in any module of ``bench/rows``::

    @row("small trees", floor=2, goal=4)
    def small_trees():
        X = data.uniform(1000, 3)
        yield Case("1k x 3", lambda: KDTree(X).query(X)[0], {"scipy": lambda: ...})
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


@dataclass(frozen=True)
class Timed:
    """A contender that needs more than a bare function.

    Only ``run`` is timed. It receives what ``setup`` returns, if there is one, and ``answer``
    turns its result into what the case's check compares. A peer too slow for the whole job may do
    the leading ``share`` of it: its time is scaled up, and its answer is compared with our first
    rows.
    """

    run: Callable[..., Any]
    setup: Callable[[], Any] | None = None
    answer: Callable[[Any], Any] = lambda result: result
    share: float = 1.0


Contender = Timed | Callable[[], Any]
Check = Callable[[Any, Any], bool]


class Target(NamedTuple):
    """The ratio that a case must reach, and the one that it aims for."""

    floor: float | None
    goal: float | None


def close(ours: Any, theirs: Any) -> bool:
    """Equal but for the rounding of peers that compute in float32 or by matrix products."""
    ours, theirs = np.ravel(ours), np.ravel(theirs)
    slack = 1e-3 * np.abs(ours).mean() + 1e-14  # a peer puts a row about that far from itself
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-4, atol=slack)


def mostly_equal(fraction: float) -> Check:
    """A check for labels, on which libraries differ where neighbours tie."""
    return lambda ours, theirs: bool(np.mean(np.ravel(ours) == np.ravel(theirs)) >= fraction)


@dataclass(frozen=True)
class Case:
    """One job, done by fastkd and by its peers.

    The first word of a peer's name is its PyPI distribution, and the peer is skipped if that is
    absent; so import it inside its own functions. ``target`` overrides the row's, and ``against``
    adds targets for the ratio to single distributions. ``baseline`` is a target for the ratio to
    release 0.1.0, which ``python -m bench --against`` judges; such a case needs no peers.
    """

    name: str
    ours: Contender
    peers: Mapping[str, Contender] = field(default_factory=dict)
    check: Check = close
    target: Target | None = None
    against: Mapping[str, Target] = field(default_factory=dict)
    baseline: Target | None = None


@dataclass(frozen=True)
class Figure:
    """A measurement of fastkd alone, such as bytes or seconds, that must not exceed ``limit``."""

    name: str
    measure: Callable[[], float]
    unit: str
    limit: float | None = None


Cases = Callable[[], Iterator[Case | Figure]]


class Row(NamedTuple):
    """Cases that share a target."""

    cases: Cases
    target: Target


ROWS: dict[str, Row] = {}


def row(name: str, floor: float | None = None, goal: float | None = None) -> Callable[..., Cases]:
    """Register a generator of cases as the row ``name``."""

    def register(cases: Cases) -> Cases:
        ROWS[name] = Row(cases, Target(floor, goal))
        return cases

    return register
