"""A division of an index's rows into groups, such as patients or classes."""

import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fastkd._input.arrays import Array, Indices

Derived = TypeVar("Derived")

#: The number of a group that has no rows.
NO_GROUP = -1


class Groups:
    """The group of each row, as a number from 0, and what searchers have worked out from that.

    An index knows nothing of groups, so any number of these can serve one index. Keep one for as
    long as its numbers hold: the first search with it takes a pass over the rows.

    With ``regroup``, an engine answers ``in_group`` from a second structure in order of group. That
    takes a build and its memory, and is needed unless the groups are few and hardly mingle.
    """

    def __init__(self, numbers: ArrayLike, regroup: bool = True) -> None:
        self.regroup = regroup
        self.numbers = np.ascontiguousarray(numbers, np.int32)
        self._derived: dict[tuple[int, str], tuple[object, Any]] = {}

    @cached_property
    def counted(self) -> tuple[Array, Indices]:
        """The groups that have rows, in ascending order, and how many each has.

        A subset of the rows keeps the numbers of the whole. So a table of all the numbers for each
        of many subsets would take memory in proportion to the square of the rows.
        """
        if self.numbers.max(initial=0) > len(self.numbers):
            present, sizes = np.unique(self.numbers, return_counts=True)
            return present, sizes
        sizes = np.bincount(self.numbers)
        return sizes.nonzero()[0], sizes[sizes > 0]

    @cached_property
    def largest(self) -> int:
        """The group with the most rows."""
        present, sizes = self.counted
        return int(present[sizes.argmax()])

    def size_of(self, group: int) -> int:
        """How many rows a group has, whatever its number."""
        present, sizes = self.counted
        place = present.searchsorted(group)
        return int(sizes[place]) if place < len(present) and present[place] == group else 0

    def derived(self, owner: object, name: str, make: Callable[[], Derived]) -> Derived:
        """``make()``, which is kept under ``name`` while ``owner`` lives, and must not refer to it.

        Threads that come at once may each make it, and get equal results.
        """
        key, myself = (id(owner), name), weakref.ref(self)

        def forget(_: object) -> None:
            if groups := myself():
                groups._derived.pop(key, None)

        if (entry := self._derived.get(key)) is None:
            entry = self._derived[key] = weakref.ref(owner, forget), make()
        result: Derived = entry[1]
        return result

    def for_rows(self, rows: Indices) -> "Groups":
        """The groups of some rows. The same array of them always gets the same object."""
        return self.derived(rows, "rows", lambda: Groups(self.numbers[rows], self.regroup))

    def __reduce__(self) -> tuple[Any, ...]:
        return Groups, (self.numbers, self.regroup)
