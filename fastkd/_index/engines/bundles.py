"""Dividing a batch in which each query stays within a group of its own.

A *bundle* is one large group or several small ones, with the queries that name them. It is searched
by itself, so a batch takes time in proportion to its groups' sizes and not to all the rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastkd._index.request import offsets
from fastkd._input.arrays import Array, Bools, Indices


class Bundle(NamedTuple):
    """Some queries, and the rows of their groups. Both ascend."""

    queries: Indices
    rows: Indices
    #: Whether any of those queries may not find some of those rows.
    is_mixed: bool


class Bundles:
    """The bundles of about ``size`` rows, given each row's group and the one each query ``wants``.

    Attributes
    ----------
    n_rows, n_queries : ndarray
        How many each bundle has.
    """

    def __init__(self, groups: Array, wants: Array, size: int) -> None:
        labels, of_query = np.unique(wants, return_inverse=True)
        # The table spans only the wanted labels, which may be few of many, and one more each side.
        below = int(labels[0]) - 1
        places = np.full(int(labels[-1]) - below + 2, -1, np.int32)
        places[labels - below] = np.arange(len(labels))
        of_row = places.take(groups - below, mode="clip")
        self._rows = np.flatnonzero(of_row >= 0)
        of_row = of_row[self._rows]
        sizes = np.bincount(of_row, minlength=len(labels))

        is_large, stretch = sizes >= size, offsets(sizes)[:-1] // size
        begins = is_large[1:] | (stretch[1:] > stretch[:-1])
        of_label = np.append(0, begins.cumsum())
        self._of_row, self._of_query = of_label[of_row], of_label[of_query]
        self._n_labels, self.n_queries = np.bincount(of_label), np.bincount(self._of_query)
        self.n_rows = np.bincount(self._of_row, minlength=len(self.n_queries))

    def chosen(self, flags: Bools) -> Iterator[Bundle]:
        """The bundles that have a flag."""
        queries, rows = _split(self._of_query, self.n_queries), _split(self._of_row, self.n_rows)
        for number in np.flatnonzero(flags):
            own, is_mixed = self._rows[rows[number]], bool(self._n_labels[number] > 1)
            if not len(own):  # not every engine can be empty, so it gets a row of another group
                own, is_mixed = np.zeros(1, np.intp), True
            yield Bundle(queries[number], own, is_mixed)

    def other_queries(self, flags: Bools) -> Indices:
        """The queries of the bundles that have no flag."""
        return np.flatnonzero(~flags[self._of_query])


def _split(numbers: Indices, counts: Indices) -> list[Indices]:
    """The positions that hold each number. NumPy sorts small types in linear time."""
    order = numbers.astype(np.min_scalar_type(len(counts))).argsort(kind="stable")
    return np.split(order, counts.cumsum()[:-1])
