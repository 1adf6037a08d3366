"""The errors that the kernels raise, and that the layers above them catch by type."""

from typing import Any


class NotFiniteError(ValueError):
    """A coordinate is NaN or infinite."""

    __module__ = "fastkd._core"


class RowError(ValueError):
    """Something is wrong with one row, which ``{row}`` and ``{column}`` in the message name.

    A caller that passed on only part of its input corrects ``row`` and ``column``, and re-raises.
    """

    __module__ = "fastkd._core"

    def __init__(self, message: str, row: int, column: int | str | None = None) -> None:
        super().__init__(message)
        self.row = row
        self.column = column

    def __str__(self) -> str:
        message: str = self.args[0]
        return message.replace("{row}", str(self.row)).replace("{column}", repr(self.column))

    def __reduce__(self) -> tuple[Any, ...]:
        # This bypasses __init__, whose parameters differ from one subclass to the next.
        return _rebuild, (type(self), *self.args), self.__dict__


class DistanceOverflowError(RowError):
    """A distance that would be reported is infinite."""

    __module__ = "fastkd._core"

    def __init__(self, row: int) -> None:
        super().__init__(
            "a distance from query row {row} to one of its neighbours would overflow float64; "
            "scale the data down, or remove the extreme rows",
            row,
        )


def _rebuild(kind: type[RowError], *args: Any) -> RowError:
    return kind.__new__(kind, *args)
