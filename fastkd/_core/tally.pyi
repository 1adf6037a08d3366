import numpy as np
from numpy.typing import NDArray

from fastkd._input.arrays import Floats, Indices

def leaders(
    labels: NDArray[np.uint8 | np.int32],
    weights: Floats | None,
    divisors: Floats | None,
    indptr: Indices | None,
    n_classes: int,
    running: bool,
    out: NDArray[np.int32],
) -> int: ...
def shares(
    labels: NDArray[np.uint8 | np.int32],
    weights: Floats | None,
    divisors: Floats | None,
    indptr: Indices | None,
    n_classes: int,
    out: Floats,
) -> int: ...
def means(
    responses: Floats,
    weights: Floats | None,
    indptr: Indices | None,
    width: int,
    running: bool,
    out: Floats,
) -> int: ...
def inverse_distances(
    distances: Floats, indptr: Indices | None, squared: bool, out: Floats
) -> None: ...
