"""Reading the refinements' parameters against the training data."""

from typing import Any

import numpy as np

from fastkd._input.arrays import Indices
from fastkd.learn.validation import Array, require_integer


def require_rows(count: Any, name: str, n_rows: int, *, own_row: bool = False) -> int:
    """``count`` as a positive ``int`` of at most ``n_rows``, or less if a row skips its own."""
    wanted = require_integer(count, name)
    if wanted + own_row > n_rows:
        raise ValueError(
            f"Expected {name} {'<' if own_row else '<='} n_samples, "
            f"but {name} = {wanted}, n_samples = {n_rows}"
        )
    return wanted


def require_features(count: Any, name: str, n_features: int) -> int:
    """``count`` as a positive ``int`` of at most ``n_features``."""
    wanted = require_integer(count, name)
    if wanted > n_features:
        raise ValueError(
            f"Expected {name} <= n_features, but {name} = {wanted}, n_features = {n_features}"
        )
    return wanted


def require_two_classes(classes: Array, estimator: str) -> None:
    """Raise if there is nothing to tell apart."""
    if len(classes) < 2:
        raise ValueError(f"{estimator} looks for what separates classes, but y has only one class")


def shuffled_rows(n_rows: int, random_state: Any) -> Indices:
    """The row numbers in an order drawn from a seed, ``Generator``, ``RandomState`` or None."""
    if isinstance(random_state, np.random.RandomState):
        return random_state.permutation(n_rows)
    return np.random.default_rng(random_state).permutation(n_rows)
