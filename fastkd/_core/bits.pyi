from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import NDArray

from fastkd._core.question import Question

@final
class BitsCore:
    def __init__(
        self, packed: NDArray[np.uint8], n_bits: int, formula: str, poll: Callable[[], None]
    ) -> None: ...
    def packed(self) -> NDArray[np.uint8]: ...
    def search(
        self,
        question: Question,
        queries: NDArray[np.uint8],
        start: int,
        stop: int,
        poll: Callable[[], None],
    ) -> None: ...
