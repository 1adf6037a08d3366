from collections.abc import Callable

from fastkd._core.question import Question
from fastkd._input.arrays import Points
from fastkd._input.sparse import SparseRows

def select_from_matrix(
    question: Question, matrix: Points, start: int, stop: int, poll: Callable[[], None]
) -> None: ...
def select_from_graph(
    question: Question, graph: SparseRows, start: int, stop: int, poll: Callable[[], None]
) -> None: ...
