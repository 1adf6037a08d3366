"""Reading the keywords that filter a search, and the groups that they name."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastkd._index.groups import NO_GROUP, Groups
from fastkd._index.request import Filter
from fastkd._input.arrays import Array
from fastkd._input.labels import as_group_labels, number_labels, require_present

_TABLE_PLACES_A_NAME = 8


class NamedGroups(Groups):
    """A user's groups. A row's label is ``names[numbers[row]]``."""

    def __init__(self, names: Array, numbers: Array) -> None:
        super().__init__(numbers)
        self.names = names

    @classmethod
    def read(cls, groups: Any, n_rows: int) -> "NamedGroups | None":
        """The argument ``groups``, which may be None."""
        if groups is None:
            return None
        labels = as_group_labels(groups, "groups")
        if labels.shape not in ((n_rows,), (n_rows, 1)):
            raise ValueError(
                f"groups must have a label for each of {n_rows} rows, got shape {labels.shape}"
            )
        return cls(*_distinct(labels, "groups"))

    def state(self) -> dict[str, Array]:
        """Plain arrays, from which ``from_state`` makes an equal object."""
        return {"names": self.names, "numbers": self.numbers}

    @classmethod
    def from_state(cls, state: Mapping[str, Array] | None, n_rows: int) -> "NamedGroups | None":
        """What ``state`` describes, if anything."""
        if state is None:
            return None
        groups = cls(np.asarray(state["names"]), state["numbers"])
        numbers = groups.numbers
        if numbers.shape != (n_rows,) or (numbers.view(np.uint32) >= len(groups.names)).any():
            raise ValueError("The groups do not match the rows")
        return groups

    def choose(self, given: Any, name: str, shape: tuple[int, ...]) -> int | Array | None:
        """The number of one label, or of one for each query in a batch of this ``shape``."""
        if given is None:
            return None
        if type(given) is int or type(given) is str:
            return self._number_of.get(given, NO_GROUP)
        labels, n_queries = as_group_labels(given, name), math.prod(shape)
        if labels.shape not in ((), shape, (n_queries,), (n_queries, 1)):
            raise ValueError(
                f"{name} must be one label or one for each query, {shape}, got shape {labels.shape}"
            )
        if {labels.dtype.kind, self.names.dtype.kind} & set("mM"):
            raise TypeError(f"For {name}, groups must be integers or strings, and not times")
        if labels.dtype.kind == "i" and labels.size > 1 and (table := self._table) is not None:
            return table.take(np.add(labels.ravel(), 1, dtype=np.intp), mode="clip")
        unique, positions = _distinct(labels, name)
        find = self._number_of.get
        numbers = [find(label, NO_GROUP) for label in unique.tolist()]
        return numbers[0] if len(numbers) == 1 else np.array(numbers, np.int32).take(positions)

    @cached_property
    def _number_of(self) -> dict[Any, int]:
        return dict(zip(self.names.tolist(), range(len(self.names))))

    @cached_property
    def _table(self) -> Array | None:
        """If the names are small integers, a table that has each one's number at ``name + 1``.

        Its first and last entries are ``NO_GROUP``, so clipping serves for labels out of its range.
        """
        names = self.names
        if names.dtype.kind not in "iu" or not len(names) or names.min() < 0:
            return None
        if (size := int(names.max()) + 3) > _TABLE_PLACES_A_NAME * len(names):
            return None
        table = np.full(size, NO_GROUP, np.int32)
        table[names.astype(np.intp) + 1] = np.arange(len(names))
        return table

    def __reduce__(self) -> tuple[Any, ...]:
        return NamedGroups, (self.names, self.numbers)


class Filters(NamedTuple):
    """The three keywords of a search, as the user gave them."""

    mask: Any
    in_group: Any
    not_in_group: Any

    def read(self, n_rows: int, groups: NamedGroups | None, shape: tuple[int, ...]) -> Filter:
        """The filter for a batch of queries of this ``shape``, among rows in these ``groups``."""
        hidden = None if self.mask is None else _as_mask(self.mask, n_rows)
        if self.in_group is None and self.not_in_group is None:
            return Filter(hidden)
        if groups is None:
            raise ValueError(
                "in_group and not_in_group need the rows' groups: pass groups to fit or to KDTree"
            )
        return Filter(
            hidden,
            groups=groups,
            in_group=groups.choose(self.in_group, "in_group", shape),
            not_in_group=groups.choose(self.not_in_group, "not_in_group", shape),
        )


def filters_of(mask: Any, in_group: Any, not_in_group: Any) -> Filters | None:
    """The keywords together, or None if none was given."""
    if mask is None and in_group is None and not_in_group is None:
        return None
    return Filters(mask, in_group, not_in_group)


def as_keywords(filters: Filters | None) -> dict[str, Any]:
    """Only those that were given, to pass on to a method that may not know of the others."""
    given = zip(Filters._fields, filters or ())
    return {name: value for name, value in given if value is not None}


def _distinct(labels: Array, name: str) -> tuple[Array, Array]:
    unique, numbers = number_labels(labels.ravel())
    require_present(unique, numbers, name)
    return unique, numbers


def _as_mask(mask: Any, n_rows: int) -> Array:
    """A byte for each row, non-zero to hide it.

    Bytes are taken as they are, as in pykdtree: checking them would take longer than a query. Wider
    numbers must all be 0 or 1, since they could be meant as row numbers.
    """
    flags = np.asarray(mask)
    if flags.shape != (n_rows,):
        raise ValueError(f"mask must have a flag for each of {n_rows} rows, got {flags.shape}")
    if flags.dtype.kind in "biu" and flags.itemsize == 1:
        return np.ascontiguousarray(flags)
    if not np.isin(flags, (0, 1)).all():
        raise ValueError(f"mask must be boolean, got other values of dtype {flags.dtype}")
    return flags.astype(bool)
