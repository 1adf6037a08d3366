import numpy as np
from numpy.typing import NDArray

class Shortlists:
    @property
    def objective(self) -> int: ...
    def __init__(
        self,
        candidates: NDArray[np.intp],
        similarities: NDArray[np.float64],
        labels: NDArray[np.int32],
        k: int,
    ) -> None: ...
    def step(self, holders: NDArray[np.intp], values: NDArray[np.float64]) -> float: ...
