from typing import final

from fastkd._index.request import Answer, Request
from fastkd._input.arrays import Indices

NEAREST: int
LIST: int
COUNT: int
L1: int
L2: int
LINF: int
LP: int
HAMMING: int
INNER: int
QUADRATIC: int
BOX: int

@final
class Question:
    def __init__(self, request: Request, answer: Answer, starts: Indices | None = None) -> None: ...
