"""Built structures as data, which a saved file holds and a pickle does not.

A layout only saves time: the rows beside it are what lasts. It serves the builds of fastkd that
were made from the same sources, so its form is free to change, and needs no version number.
"""

import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from fastkd import _core
from fastkd._input.arrays import Bools

_included = ContextVar("included", default=False)

ANY_PROCESSOR = f"{_core.SOURCE_HASH:016x} {sys.byteorder}"


def this_platform() -> str:
    """The signature of images, whose last bits may depend on the system's mathematics library."""
    return f"{ANY_PROCESSOR} {sysconfig.get_platform()}"


def this_instruction_set() -> str:
    """The signature of what is arranged for one width of vectors."""
    return f"{this_platform()} {_core.isa_in_use()}"


class Layout(NamedTuple):
    """Plain values and arrays, and a ``signature`` that says where they can be used."""

    fields: dict[str, Any]
    signature: str = ANY_PROCESSOR

    @staticmethod
    def suits(signature: object) -> bool:
        """Whether this process can use a layout that has this signature."""
        return signature in (ANY_PROCESSOR, this_platform(), this_instruction_set())


@contextmanager
def included() -> Iterator[None]:
    """Within this, the state of a model includes its layouts."""
    token = _included.set(True)
    try:
        yield
    finally:
        _included.reset(token)


def entry(make: Callable[[], Layout | None]) -> dict[str, Any]:
    """What a state has in addition if layouts are included."""
    return {"layout": make()} if _included.get() else {}


def of_tree(core: _core.TreeCore, signature: str = ANY_PROCESSOR, **others: Any) -> Layout:
    """A tree's layout, with any ``others`` fields that its owner needs."""
    memory, has_tiny = core.layout()
    tree = {"memory": memory, "is_float32": core.dtype == np.float32, "has_tiny": has_tiny}
    return Layout(others | {"tree": tree}, signature)


def tree_from(layout: Layout, n_rows: int, n_columns: int) -> _core.TreeCore:
    """The tree that lives in a layout's memory, if it has this shape and is safe to search."""
    return _core.TreeCore.from_layout(n_rows, n_columns, **layout.fields["tree"])


def flags_from(layout: Layout, name: str, n_rows: int) -> Bools | None:
    """A field that has a flag for each row, or else is None."""
    flags: Bools | None = layout.fields.get(name)
    if flags is not None and (flags.dtype != bool or flags.shape != (n_rows,)):
        raise ValueError(f"the layout's {name} does not have a flag for each row")
    return flags


def count(flags: Bools | None) -> int:
    """How many of the flags are set."""
    return 0 if flags is None else int(np.count_nonzero(flags))
