"""Appending to what a fitted state has for each row, in time that follows the new rows.

A state's arrays are the leading parts of larger buffers. A newer state writes beyond the end of the
older one's, which therefore stays as it was.
"""

from itertools import count
from typing import Any, NamedTuple

import numpy as np

from fastkd._index.filters import NamedGroups
from fastkd._index.groups import Groups
from fastkd._index.updated import UpdatedIndex
from fastkd._input.arrays import Array, Floats, Indices
from fastkd._input.mixed import MixedTable, encoded_columns
from fastkd._input.table import Table
from fastkd._input.targets import as_raw_weights, scaled_weights, weight_exponent

# A new largest weight makes all the old ones be scaled down, which takes a pass over them. Users
# may raise the weights steadily to make old rows count less, so each pass leaves room to grow.
_SPARE_DOUBLINGS = 32


class Spare:
    """What one update leaves for the next, by name: buffers with room to grow, and running totals.

    Each entry has an owner, the object in the newest state that it continues, and an update removes
    the entry before using it. So a copy of a model, or one whose update failed, finds no entry for
    its own arrays, and starts new buffers.
    """

    def __init__(self) -> None:
        self._entries: dict[Any, tuple[object, Any]] = {}

    def take(self, name: Any, owner: object) -> Any:
        """What was left under ``name`` for this ``owner``, or None."""
        entry = self._entries.pop(name, None)
        return entry[1] if entry and entry[0] is owner else None

    def leave(self, name: Any, owner: object, room: Any) -> None:
        """Keep ``room`` for the next update of ``owner``."""
        self._entries[name] = owner, room

    def appended(self, name: Any, array: Array, more: Array) -> Array:
        """``array`` followed by ``more``, in the dtype of ``more``."""
        buffer, size = self.take(name, array), len(array) + len(more)
        if buffer is None or len(buffer) < size or buffer.dtype != more.dtype:
            buffer = np.empty((size + size // 4, *array.shape[1:]), more.dtype)
            buffer[: len(array)] = array
        buffer[len(array) : size] = more
        grown: Array = buffer[:size]
        self.leave(name, grown, buffer)
        return grown


class Change(NamedTuple):
    """What an update has done to the rows, for the targets to follow."""

    forest: UpdatedIndex
    #: The scaled sample weights of all the rows.
    weights: Floats | None
    spare: Spare
    n_added: int
    removed: Indices

    @property
    def added(self) -> slice:
        """The new rows."""
        return slice(self.forest.n_rows - self.n_added, self.forest.n_rows)


class SampleWeights(NamedTuple):
    """The rows' sample weights, which are ``values`` times two to the ``exponent``."""

    values: Floats
    #: None if a pickle of format 1 did not say.
    exponent: int | None

    @classmethod
    def of(cls, sample_weight: Any, scaled: Floats | None) -> "SampleWeights | None":
        """Those of an argument, which ``as_sample_weight`` turned into ``scaled``."""
        if scaled is None:
            return None
        return cls(scaled, weight_exponent(as_raw_weights(sample_weight, len(scaled))))


def with_weights(
    old: SampleWeights | None, n_old: int, new: Floats | None, n_new: int, spare: Spare
) -> SampleWeights | None:
    """The weights of the old rows and the new ones, on one scale. None stands for ones."""
    if old is None and new is None:
        return None
    values, exponent = old or (np.ones(n_old), 0)
    assert exponent is not None
    new = np.ones(n_new) if new is None else new
    if new.any() and (needed := weight_exponent(new)) > exponent:
        values = scaled_weights(values, needed + _SPARE_DOUBLINGS - exponent)
        exponent = needed + _SPARE_DOUBLINGS
    return SampleWeights(spare.appended("weights", values, scaled_weights(new, exponent)), exponent)


class _GrownGroups(NamedGroups):
    """Groups that share with their predecessors what is known of the parts of their forest."""

    def __init__(self, names: Array, numbers: Array, old: NamedGroups) -> None:
        super().__init__(names, numbers)
        self._known: Groups = old._known if isinstance(old, _GrownGroups) else Groups([])

    def for_rows(self, rows: Indices) -> Groups:
        return self._known.derived(rows, "rows", lambda: Groups(self.numbers[rows], self.regroup))


def with_groups(
    old: NamedGroups | None, given: Any, n_new: int, spare: Spare
) -> NamedGroups | None:
    """The groups of the old rows, and those ``given`` for the new ones."""
    new = NamedGroups.read(given, n_new)
    if old is None and new is None:
        return None
    if old is None or new is None:
        raise ValueError(
            "Either all the rows have groups or none has, but the first ones "
            + ("had none" if old is None else "had them: pass groups")
        )
    names, number_of = _with_names("groups", old.names, new.names, spare)
    numbers = np.array([number_of[label] for label in new.names.tolist()], np.int32)
    groups = _GrownGroups(
        names, spare.appended("groups", old.numbers, numbers.take(new.numbers)), old
    )
    groups._number_of = number_of
    return groups


def with_categories(index: UpdatedIndex, table: Table, spare: Spare) -> UpdatedIndex:
    """``index`` with numbers for any new categories in ``table``, which learns them too."""
    if not (index.metric.has_categories and isinstance(table, MixedTable)):
        return index
    encoding, numbers = dict(index.metric.arrays), {}
    for name, column in encoded_columns(encoding):
        new = table.categories(column)
        encoding[name], numbers[column] = _with_names(name, encoding[name], new, spare)
    table.use(encoding, numbers)
    return index.under(index.metric.with_encoding(encoding, numbers))


def _with_names(key: str, old: Array, new: Array, spare: Spare) -> tuple[Array, dict[Any, int]]:
    """The ``old`` names and then those of the distinct ``new`` that they lack, and their places.

    To the older states that share the dict, a newer name is one that no row has, as before.
    """
    number_of = spare.take((key, "places"), old) or dict(zip(old.tolist(), count()))
    more = new[[name not in number_of for name in new.tolist()]]
    number_of.update(zip(more.tolist(), count(len(old))))
    is_alike = new.dtype.kind == old.dtype.kind
    dtype = np.promote_types(old.dtype, new.dtype) if is_alike else np.dtype(object)
    names = spare.appended((key, "names"), old, more.astype(dtype))
    spare.leave((key, "places"), names, number_of)
    return names, number_of
