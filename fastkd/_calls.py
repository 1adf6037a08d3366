"""What a public call owes its caller: its own floating-point mode, and warnings that point home."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from fastkd._core import keep_denormals, restore_float_mode

Function = TypeVar("Function", bound=Callable[..., Any])


def keeping_denormals(function: Function) -> Function:
    """Make ``function`` compute by IEEE 754 even if its caller flushes tiny numbers to zero.

    PyTorch, and libraries built with fast-math, can turn that mode on for a whole thread. The C
    code guards itself, so this is for the arithmetic that Python and NumPy do around it.
    """

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        mode = keep_denormals()
        try:
            return function(*args, **kwargs)
        finally:
            if mode:
                restore_float_mode(mode)

    return cast(Function, call)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called fastkd, however deep inside it this is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("fastkd."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
