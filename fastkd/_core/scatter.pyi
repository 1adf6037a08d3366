import numpy as np
from numpy.typing import NDArray

def scatter(
    points: NDArray[np.float64],
    labels: NDArray[np.int32],
    n_classes: int,
    neighbors: NDArray[np.intp],
    distances: NDArray[np.float64],
    between: NDArray[np.float64],
    within: NDArray[np.float64],
) -> int: ...
