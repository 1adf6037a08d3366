"""Checks of single parameters.

Several messages keep scikit-learn's phrases, which its checks and its users' tests match.
"""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastkd._input.arrays import Indices


def require_integer(value: Any, name: str, minimum: int = 1) -> int:
    """``value`` as an ``int`` of at least ``minimum``."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} does not take {type(value)} value, enter integer value")
    if value < minimum:
        raise ValueError(f"Expected {name} > {minimum - 1}. Got {value}")
    return int(value)


def require_real(value: Any, name: str, minimum: float = 0.0) -> float:
    """``value`` as a ``float`` of at least ``minimum``."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if type(value) is not float and not isinstance(value, Real):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    if not float(value) >= minimum:
        raise ValueError(f"{name} must be at least {minimum:g}, got {value!r}")
    return float(value)


def require_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """``value``, which must be one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def require_count(value: Any, name: str, limit: int, limit_name: str, spare: bool = False) -> int:
    """``value`` as a positive ``int`` of at most ``limit``, or less to have one ``spare``."""
    count = require_integer(value, name)
    if count + spare > limit:
        raise ValueError(
            f"Expected {name} {'<' if spare else '<='} {limit_name}, "
            f"but {name} = {count}, {limit_name} = {limit}"
        )
    return count


def shuffled_rows(n_rows: int, random_state: Any) -> Indices:
    """The row numbers in an order drawn from a seed, ``Generator``, ``RandomState`` or None."""
    if isinstance(random_state, np.random.RandomState):
        return random_state.permutation(n_rows)
    return np.random.default_rng(random_state).permutation(n_rows)
