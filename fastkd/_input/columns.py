"""The columns that a model was fitted on, and so expects of its queries."""

from typing import NamedTuple

import numpy as np

from fastkd._calls import warn
from fastkd._input.arrays import Array
from fastkd._input.table import Table

_NAMES_SHOWN = 5


class Columns(NamedTuple):
    """The number of columns, their names if all are strings, and their dtype if they hold times."""

    n_columns: int
    names: Array | None = None
    time_unit: str | None = None

    @classmethod
    def of(cls, table: Table) -> "Columns":
        """The columns of ``table``."""
        return cls(table.shape[1], _string_names(table), table.time_unit())

    def require_in(self, table: Table, model: object) -> None:
        """Raise unless ``table`` has these columns. Warn if only one side has names."""
        if self.names is not None or table.frame is not None:
            _require_same_names(self.names, _string_names(table), type(model).__name__)
        if table.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {table.shape[1]} features, but {type(model).__name__} is expecting "
                f"{self.n_columns} features as input."
            )
        if self.time_unit:
            require_time_unit(table, self.time_unit)


def require_time_unit(table: Table, unit: str) -> None:
    """Raise if ``table`` holds times in another unit, whose counts would mean something else."""
    if (given := table.time_unit()) not in (None, unit):
        raise ValueError(
            f"{table.name} holds {given}, but the index was built on {unit}; convert it with astype"
        )


def _string_names(table: Table) -> Array | None:
    names = table.frame.names if table.frame else []
    strings = sum(isinstance(name, str) for name in names)
    if 0 < strings < len(names):
        raise TypeError(
            "Feature names are only supported if all input features have string names. "
            "Convert them with X.columns = X.columns.astype(str)."
        )
    return np.array(names, dtype=object) if strings else None


def _require_same_names(fitted: Array | None, given: Array | None, model: str) -> None:
    """The phrases are scikit-learn's, which its checks and its users' tests match."""
    if fitted is None:
        if given is not None:
            warn(f"X has feature names, but {model} was fitted without feature names")
    elif given is None:
        warn(f"X does not have valid feature names, but {model} was fitted with feature names")
    elif fitted.tolist() != given.tolist():
        details = _listed("unseen at fit time", set(given) - set(fitted))
        details += _listed("seen at fit time, yet now missing", set(fitted) - set(given))
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + (details or "Feature names must be in the same order as they were in fit.\n")
        )


def _listed(heading: str, names: set[str]) -> str:
    shown = sorted(names)[:_NAMES_SHOWN] + ["..."] * (len(names) > _NAMES_SHOWN)
    lines = "".join(f"- {name}\n" for name in shown)
    return f"Feature names {heading}:\n{lines}" if names else ""
