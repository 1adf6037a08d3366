from typing import final

from fastkd._index.request import Answer, Request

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
    def __init__(self, request: Request, answer: Answer) -> None: ...
