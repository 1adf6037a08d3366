"""Progress bars for ``verbose=True``."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(
    verbose: bool, total: int | None, description: str, unit: str = "rows"
) -> Iterator[Callable[[int], None]]:
    """Yield a function that any thread may call with the amount of work it has just finished."""
    if not verbose:
        yield lambda amount: None
        return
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
