from collections.abc import Callable
from typing import final

from fastkd._core.question import Question
from fastkd._core.tree import TreeCore
from fastkd._input.arrays import Floats, Points

@final
class FormulaCore:
    def __init__(
        self,
        source: Points,
        formula: str,
        p: float,
        parameters: Floats,
        tree: TreeCore | None,
        poll: Callable[[], None],
    ) -> None: ...
    def points(self) -> Points: ...
    def search(
        self,
        question: Question,
        queries: Points,
        start: int,
        stop: int,
        tree: TreeCore | None,
        poll: Callable[[], None],
    ) -> int: ...
