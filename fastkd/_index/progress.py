"""Progress bars for ``verbose=True``."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeAlias

#: Any thread may call this with the amount of work that it has just finished.
Advance: TypeAlias = Callable[[int], None]

_NO_BAR = nullcontext()


def progress(
    verbose: bool, total: int | None, description: str, unit: str = "rows"
) -> AbstractContextManager[Advance | None]:
    """A context that shows a bar and gives its ``Advance``, or gives None unless ``verbose``."""
    return _bar(total, description, unit) if verbose else _NO_BAR


@contextmanager
def _bar(total: int | None, description: str, unit: str) -> Iterator[Advance]:
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError("verbose=True needs tqdm: pip install tqdm") from error

    lock = threading.Lock()
    with tqdm(total=total, desc=description, unit=f" {unit}") as bar:

        def advance(amount: int) -> None:
            with lock:
                bar.update(amount)

        yield advance
