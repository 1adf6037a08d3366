"""Tables whose values are not all plain numbers: with gaps, with categories, or of bits."""

from collections.abc import Iterable, Mapping
from itertools import count, repeat
from typing import Any

import numpy as np

from fastkd._core import RowError
from fastkd._input.arrays import (
    Array,
    Bools,
    Floats,
    as_array,
    as_points,
    is_missing,
    is_sparse,
)
from fastkd._input.table import EVERY_ROW, Rows, Table

#: An encoding lists the categories of column 3 under this prefix and "3".
CATEGORIES = "categories_"
_UNSEEN = -1.0

#: For each column that has a list of categories, the number of each.
CategoryNumbers = Mapping[int, Mapping[Any, int]]


class MixedTable(Table):
    """A table in which any kind of missing value is read as NaN, and a category as its number.

    Attributes
    ----------
    encoding : dict of str to ndarray
        Under ``"categorical"``, a flag for each column. For each such column that does not hold
        numbers already, its categories in the order of their numbers. Any other is read as -1.
    """

    def __init__(
        self,
        X: Any,
        encoding: Mapping[str, Array] | None = None,
        numbers: CategoryNumbers | None = None,
    ) -> None:
        super().__init__(X)
        if isinstance(X, list | tuple) and self._source.dtype.kind in "SU":
            self._source = np.array(X, object)  # NumPy has turned the numbers among text into text
        self.use(encoding or {}, numbers)

    def learn_categories(self, listed: Any = None) -> "MixedTable":
        """This table, with categories in a frame's columns of them, and in those ``listed``."""
        names = self.frame.names if self.frame else []
        flags = listed_columns(() if listed is None else listed, self.shape[1], names)
        if self.frame:
            flags |= self.frame.categorical()
        encoding: dict[str, Array] = {"categorical": flags}
        for number in np.flatnonzero(flags & (not is_sparse(self._source))):
            column = self._column(self._source, int(number))
            if column.dtype.kind in "OSUT":
                encoding[f"{CATEGORIES}{number}"] = _categories_in(column.tolist())
        self.use(encoding)
        return self

    def categories(self, number: int) -> Array:
        """The distinct values in a column that are not missing, in order of first appearance."""
        return _categories_in(self._column(self._source, number).tolist())

    def use(self, encoding: Mapping[str, Array], numbers: CategoryNumbers | None = None) -> None:
        """Read by this ``encoding`` from now on. Pass its ``category_numbers`` if at hand."""
        self.encoding = encoding
        self._numbers = category_numbers(encoding) if numbers is None else numbers

    def read(self, rows: slice = EVERY_ROW) -> Rows:
        """See ``Table``."""
        source = self._source
        has_objects = isinstance(source, np.ndarray) and source.dtype.kind in "OSUT"
        is_plain = is_sparse(source) or not (self.frame or has_objects or self._numbers)
        if is_plain or len(self.shape) != 2:
            return super().read(rows)
        part = source.take(rows) if self.frame else source[rows]
        columns = []
        for number in range(self.shape[1]):
            try:
                columns.append(self._as_numbers(self._column(part, number), number))
            except RowError as error:
                error.column = number
                raise
        return np.stack(columns, axis=1)

    def read_to_store(self) -> Rows:
        """See ``Table``. Bytes that name categories cannot be stored as they are."""
        return self.read_to_index() if self._numbers else super().read_to_store()

    def holds_float32(self) -> bool:
        """Whether the values are float32 already, and not merely read as that."""
        if not self.frame:
            return bool(self._source.dtype == np.float32)
        first = self.frame.take(slice(0, 1))
        return all(first.column(i).dtype == np.float32 for i in range(self.shape[1]))

    def _column(self, source: Any, number: int) -> Array:
        column: Array = source.column(number) if self.frame else as_array(source[:, number], "X")
        return column

    def _as_numbers(self, column: Array, number: int) -> Any:
        if number in self._numbers:
            return _numbered(column.tolist(), self._numbers[number])
        if column.dtype.kind in "mM":
            raise RowError("Column {column} of X holds times; convert it to numbers", 0)
        if column.dtype.kind in "OSUT":
            column = column.astype(object)
            column[[*map(is_missing, column)]] = np.nan
        return as_points(column[:, None], "X")[:, 0]

    def _require_distinct(self, number: int) -> None:
        if number not in self._numbers:
            super()._require_distinct(number)


class BitTable(Table):
    """A table that reads booleans and bytes as bytes, which take a quarter of what floats do."""

    def read(self, rows: slice = EVERY_ROW) -> Any:
        """See ``Table``."""
        source = self._source
        if type(source) is np.ndarray and source.dtype in (np.bool_, np.uint8):
            return np.ascontiguousarray(source[rows]).view(np.uint8)
        return super().read(rows)


def listed_columns(listed: Any, n_columns: int, names: list[Any]) -> Bools:
    """A flag for each column, from a list of positions, of ``names``, or of flags."""
    if isinstance(listed, str) or not isinstance(listed, Iterable):
        raise TypeError(f"categorical must be a list of columns, got {listed!r}")
    entries = list(listed)
    if len(entries) == n_columns and all(isinstance(each, bool | np.bool_) for each in entries):
        return np.array(entries, bool)
    flags = np.zeros(n_columns, bool)
    for entry in entries:
        is_position = isinstance(entry, int | np.integer) and not isinstance(entry, bool)
        if is_position and -n_columns <= entry < n_columns:
            flags[entry] = True
        elif isinstance(entry, str) and entry in names:
            flags[names.index(entry)] = True
        else:
            raise ValueError(f"categorical lists {entry!r}, which is not a column of X")
    return flags


def category_numbers(encoding: Mapping[str, Array]) -> CategoryNumbers:
    """The lists of an ``encoding`` as dicts, which take a pass over all its categories to make."""
    return {
        number: dict(zip(encoding[name].tolist(), count()))
        for name, number in encoded_columns(encoding)
    }


def with_categories(rows: Any, encoding: Mapping[str, Array]) -> Array:
    """``rows`` as objects, with each category in place of its number."""
    values: Array = rows.astype(object)
    for name, number in encoded_columns(encoding):
        present = ~np.isnan(rows[:, number])
        values[present, number] = encoding[name][rows[present, number].astype(np.intp)]
    return values


def drop_unused_categories(rows: Any, encoding: Mapping[str, Array]) -> dict[str, Array]:
    """``encoding`` with only the categories that ``rows`` have, which are renumbered in place."""
    kept = dict(encoding)
    for name, number in encoded_columns(encoding):
        column = rows[:, number]
        present = ~np.isnan(column)
        in_use, column[present] = np.unique(column[present].astype(np.intp), return_inverse=True)
        kept[name] = encoding[name][in_use]
    return kept


def encoded_columns(encoding: Mapping[str, Array]) -> list[tuple[str, int]]:
    """The name of each list of categories, and the number of its column."""
    names = [name for name in encoding if name.startswith(CATEGORIES)]
    return [(name, int(name.removeprefix(CATEGORIES))) for name in names]


def _categories_in(values: list[Any]) -> Array:
    """The distinct values that are not missing, in order of first appearance."""
    found = [value for value in dict.fromkeys(values) if not is_missing(value)]
    is_text = all(type(value) is str and not value.endswith("\0") for value in found)
    return np.array(found, str) if is_text else np.fromiter(found, object)


def _numbered(values: list[Any], numbers: Mapping[Any, int]) -> Floats:
    numbered = np.fromiter(map(numbers.get, values, repeat(_UNSEEN)), np.float64, len(values))
    others = np.flatnonzero(numbered == _UNSEEN)
    numbered[[row for row in others.tolist() if is_missing(values[row])]] = np.nan
    return numbered
