"""``save`` and ``load``. A file holds a model's pickled state, as data, and its index's layout."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastkd._calls import keeping_denormals, warn
from fastkd._config import __version__
from fastkd._docstrings import public
from fastkd._index import layouts
from fastkd._storage import archive
from fastkd._storage.values import Decoder, Encoder

FILE_VERSION = 1
_VERSION_KEY = "fastkd_file"


@public("fastkd")
@keeping_denormals
def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a tree or an estimator to a file, with its index built.

    The file is replaced in one step. After a failure the old one is whole, and processes that have
    it mapped carry on with it.

    Parameters
    ----------
    model : object
        An instance of any of fastkd's classes but the sharded ones. It must hold only data, so a
        function or a splitter among its parameters is a ``TypeError``.
    path : str or path-like
        The file's name, to which nothing is added.

    Examples
    --------
    >>> import fastkd, os, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fastkd.save(fastkd.KDTree([[0, 0], [3, 4]]), f"{folder}/tree.fastkd")
    ...     os.listdir(folder)
    ['tree.fastkd']
    """
    name, encoder = os.fsdecode(path), Encoder()
    with layouts.included():
        content = encoder.model(model)
    header = {_VERSION_KEY: FILE_VERSION, "written_by": __version__, "content": content}
    archive.write(name, header, encoder.arrays)


@public("fastkd")
@keeping_denormals
def load(path: str | os.PathLike[str], *, mmap: bool = False) -> Any:
    """Read a tree or an estimator from a file that ``save`` wrote.

    No code in the file is run, and no content crashes the process. A file that is truncated or
    damaged raises ``ValueError``. An index that another release laid out is built again.

    Parameters
    ----------
    path : str or path-like
        The file's name.
    mmap : bool, default=False
        Map the file and do not read it, so that processes share one copy of the index. Its arrays'
        checksums are then not verified, and nothing may write into the file while the model
        exists; ``save`` never does. If the index must be built again, a warning says so.

    Returns
    -------
    object
        The model, which answers as the saved one did.

    Examples
    --------
    >>> import fastkd, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fastkd.save(fastkd.KDTree([[0, 0], [3, 4]]), f"{folder}/tree.fastkd")
    ...     fastkd.load(f"{folder}/tree.fastkd").query([0, 0], k=2)
    (array([0., 5.]), array([0, 1]))
    """
    handled = sys.exception()
    try:
        return _read(os.fsdecode(path), mmap)
    except ValueError as refusal:
        # Tracebacks would keep the file mapped, and Windows would not let the caller replace it.
        error: BaseException | None = refusal
        while mmap and error is not None and error is not handled:
            error = error.with_traceback(None).__context__
        raise


def _read(name: str, mmap: bool) -> Any:
    with open(name, "rb") as file:
        with _reporting_damage(name):
            reader = archive.Reader(file, mmap)
            header = reader.header()
            is_newer, writer = header[_VERSION_KEY] > FILE_VERSION, header["written_by"]
        if is_newer:
            raise ValueError(
                f"{name} has the format of fastkd {writer}; load it with that or later"
            )
        with _reporting_damage(name):
            decoder = Decoder(reader.array)
            model = decoder.value({"model": header["content"]["model"]})
            reader.verify()
    if mmap and decoder.dropped_layout:
        warn(
            f"The index in {name} was laid out for another build of fastkd ({writer}) or another "
            "processor, so this process builds its own copy. Save the model again to share one."
        )
    return model


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    """Whatever the zip, JSON and NumPy readers or a model's checks object to is damage."""
    try:
        yield
    except Exception as error:
        is_the_system = isinstance(error, OSError) and error.errno != errno.EINVAL  # a bad offset
        if is_the_system or isinstance(error, MemoryError):
            raise
        cause = error if type(error) is ValueError else repr(error)
        raise ValueError(f"{name} is damaged, or is not a fastkd file: {cause}") from error
