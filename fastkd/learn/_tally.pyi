import numpy as np
from numpy.typing import NDArray

def leaders(
    labels: NDArray[np.int32],
    weights: NDArray[np.float64] | None,
    divisors: NDArray[np.float64] | None,
    n_classes: int,
    out: NDArray[np.int32],
) -> int: ...
def shares(
    labels: NDArray[np.int32],
    weights: NDArray[np.float64] | None,
    divisors: NDArray[np.float64] | None,
    out: NDArray[np.float64],
) -> int: ...
def means(
    responses: NDArray[np.float64],
    neighbors: NDArray[np.intp],
    weights: NDArray[np.float64] | None,
    out: NDArray[np.float64],
) -> int: ...
