from collections.abc import Callable

from fastkd._core.question import Question
from fastkd._input.sparse import SparseRows

class InvertedCore:
    def __init__(
        self, matrix: SparseRows, norm: int, angular: bool, poll: Callable[[], None]
    ) -> None: ...
    def search(
        self,
        question: Question,
        queries: SparseRows,
        start: int,
        stop: int,
        poll: Callable[[], None],
    ) -> None: ...
