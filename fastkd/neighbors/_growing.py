"""Appending to what a fitted state has for each row, in time that follows the new rows.

A state's arrays are the leading parts of larger buffers. A newer state writes beyond the end of the
older one's, which therefore stays as it was.
"""

from typing import Any, NamedTuple

import numpy as np

from fastkd._index.filters import NamedGroups
from fastkd._index.groups import Groups
from fastkd._index.updated import UpdatedIndex
from fastkd._input.arrays import Array, Floats, Indices
from fastkd._input.targets import as_raw_weights, scaled_weights, weight_exponent

# Weights that keep growing, so that old rows count less, are scaled again only this seldom.
_SPARE_DOUBLINGS = 32


class Spare:
    """The spare room that the newest of a line of states may use, by name.

    It is taken before it is used. So a copy of a model, or one whose update failed, finds none for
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
    # To the older states that share this dict, a newer label is a group without rows, as before.
    number_of = spare.take("number_of", old) or {
        name: i for i, name in enumerate(old.names.tolist())
    }
    labels = new.names.tolist()
    is_new = np.array([label not in number_of for label in labels])
    numbers = np.array([number_of.setdefault(label, len(number_of)) for label in labels], np.int32)
    is_alike = new.names.dtype.kind == old.names.dtype.kind
    dtype = np.promote_types(old.names.dtype, new.names.dtype) if is_alike else np.dtype(object)
    groups = _GrownGroups(
        spare.appended("group_names", old.names, new.names[is_new].astype(dtype)),
        spare.appended("groups", old.numbers, numbers.take(new.numbers)),
        old,
    )
    groups._number_of = number_of
    spare.leave("number_of", groups, number_of)
    return groups
