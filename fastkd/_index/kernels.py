"""The distances that the C code computes."""

import math
from typing import NamedTuple

import numpy as np

from fastkd import _core
from fastkd._input.arrays import Floats
from fastkd._input.parameters import require_real


class Kernel(NamedTuple):
    """A distance that the C code computes. ``csrc/fastkd.h`` describes the fields."""

    norm: int
    p: float = 2.0
    squared: bool = False
    period: Floats | None = None
    forms: Floats | None = None


EUCLIDEAN: Kernel = Kernel(_core.L2)
SQUARED_EUCLIDEAN = Kernel(_core.L2, squared=True)
MANHATTAN = Kernel(_core.L1, 1.0)
CHEBYSHEV = Kernel(_core.LINF, math.inf)
HAMMING = Kernel(_core.HAMMING)
INNER_PRODUCT = Kernel(_core.INNER)  # negated; only a scan answers it

_NAMED_POWERS = {1.0: MANHATTAN, 2.0: EUCLIDEAN, math.inf: CHEBYSHEV}


def minkowski(p: float) -> Kernel:
    """The kernel of the ``p``-norm."""
    power = require_real(p, "p", minimum=1)
    return _NAMED_POWERS.get(power) or Kernel(_core.LP, power)


def quadratic(forms: Floats) -> Kernel:
    """A kernel with its own quadratic form for each query, which only a tree answers.

    ``forms[i, 0]`` holds non-negative axis weights ``w`` and ``forms[i, 1:]`` directions ``a``.
    At offset ``v`` from query ``i`` the distance is ``sum(w * v**2) + sum((a @ v)**2)``.
    """
    return Kernel(_core.QUADRATIC, forms=np.ascontiguousarray(forms, dtype=np.float64))


def outside_of(upper: Floats) -> Kernel:
    """How far a row is outside the box from each query to its ``upper`` corner. Only for trees."""
    return Kernel(_core.BOX, forms=upper[:, None])
