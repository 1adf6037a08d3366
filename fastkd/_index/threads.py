"""Running GIL-free calls on Python's own threads.

Threads live only as long as a job, so a forked child inherits no pool that could hang it.
"""

import functools
import operator
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Poll: TypeAlias = Callable[[], None]

_NANOSECONDS_PER_THREAD = 200_000
_WAKE_SECONDS = 0.05


class _CancelledError(Exception):
    """Another part of the job failed."""


class _Membership(threading.local):
    """The failures of each job that this thread works for, innermost last."""

    jobs: tuple[list[BaseException], ...] = ()


_membership = _Membership()


def poll() -> None:
    """Raise if a job that this thread works for has failed. Long C calls call this."""
    if any(_membership.jobs):
        raise _CancelledError


def worker_count(workers: int | None) -> int:
    """A thread count from ``None`` (one), a count, or -1 (every usable CPU), -2 (all but one)..."""
    try:
        count = 1 if workers is None else operator.index(workers)
    except TypeError:
        raise TypeError(f"The number of threads must be an integer, got {workers!r}") from None
    if count == 0:
        raise ValueError("Invalid number of workers 0: give a positive count, or -1 for all CPUs")
    if count > 0:
        return count
    return max(1, _usable_cpus() + 1 + count)


@functools.cache
def _usable_cpus() -> int:
    """It allows for affinity and a container's quota, which takes longer than a small search."""
    import joblib

    return int(joblib.cpu_count())


def worth_starting(workers: int, nanoseconds: float) -> int:
    """How many of ``workers`` a job of this length can keep busy."""
    return max(1, min(workers, int(nanoseconds / _NANOSECONDS_PER_THREAD)))


def even_ranges(count: int, longest: int, workers: int) -> list[range]:
    """``range(count)`` in as few equal parts as ``longest`` allows, the same number a worker."""
    parts = min(count, -(-count // (max(1, longest) * workers)) * workers)
    return [range(*ends) for ends in pairwise(count * i // max(1, parts) for i in range(parts + 1))]


def run(task: Callable[[Item, Poll], Result], items: Iterable[Item], workers: int) -> list[Result]:
    """``[task(item, poll) for item in items]`` on up to ``workers`` threads, this one included.

    The first error, or Ctrl-C, stops the other tasks at their next poll, and is raised once they
    have all ended.
    """
    items = list(items)
    workers = min(workers, len(items))
    results: list[Any] = [None] * len(items)
    remaining = enumerate(items)
    if workers <= 1:
        for number, item in remaining:
            poll()
            results[number] = task(item, poll)
        return results

    failures: list[BaseException] = []
    outer_jobs = _membership.jobs
    taking = threading.Lock()

    def work() -> None:
        try:
            _membership.jobs = (*outer_jobs, failures)
            while True:
                with taking:
                    entry = next(remaining, None)
                if entry is None:
                    return
                poll()
                results[entry[0]] = task(entry[1], poll)
        except BaseException as error:
            failures.append(error)
        finally:
            _membership.jobs = outer_jobs

    helpers = [threading.Thread(target=work, name="fastkd") for _ in range(workers - 1)]
    try:
        with suppress(RuntimeError):  # the system has no more threads, so the others do the work
            for helper in helpers:
                helper.start()
        work()
        _join(helpers)
    except BaseException as error:
        failures.insert(0, error)
        _join(helpers)
    if failures:
        # Ctrl-C is no Exception, and must not be lost behind one.
        raise min(failures, key=lambda failure: isinstance(failure, Exception))
    return results


def _join(helpers: list[threading.Thread]) -> None:
    for helper in helpers:
        while helper.is_alive():
            helper.join(_WAKE_SECONDS)  # on Windows an endless wait ignores Ctrl-C
