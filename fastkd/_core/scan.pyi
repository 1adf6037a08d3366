from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import NDArray

from fastkd._core.question import Question
from fastkd._input.arrays import Floats, Points

CODE_BLOCK: int
FEWEST_AXES: int
MOST_AXES: int
BYTES: int
FINE: int
BY_ROW: int

@final
class Codes:
    def __init__(
        self,
        layout: int,
        norm: int,
        n_rows: int,
        dims: int,
        fit_grid: Callable[[int, int, float], tuple[Floats, float]],
        stretch: float = 1,
    ) -> None: ...
    @property
    def middle(self) -> int: ...
    @property
    def step(self) -> float: ...
    def clamp(self, array: Points) -> NDArray[np.float32]: ...
    def fill(self, images: Points, first_row: int) -> float: ...
    def finish(self, error: float) -> None: ...

def inspect_points(array: Points) -> bool: ...
def scan_needs(question: Question) -> tuple[int | None, int]: ...
def scan(
    points: Points,
    has_tiny: bool,
    codes: Codes | None,
    second_opinion: Codes | None,
    question: Question,
    queries: Points,
    images: Points,
    start: int,
    stop: int,
    poll: Callable[[], None],
) -> int: ...
