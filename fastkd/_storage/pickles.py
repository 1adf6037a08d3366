"""The envelope of every pickle.

A pickle holds a format version and plain values: parameters, data, and what was learned. It holds
no layout of an index, and names only public classes. Loading passes the values through the checks
that new input gets and builds the index again, so a damaged file cannot steer C code.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

FORMAT_VERSION = 2
VERSION_KEY = "fastkd_format"


def version_of(state: object) -> int:
    """The format of a pickled ``state``, if this release can read it."""
    version = state.get(VERSION_KEY) if isinstance(state, dict) else None
    if type(version) is not int:
        raise ValueError("This stored model is damaged: it has no format version")
    if not 1 <= version <= FORMAT_VERSION:
        raise ValueError(
            f"This pickle has format version {version}, but this fastkd reads versions up to "
            f"{FORMAT_VERSION}; load it with the release that wrote it, or a later one"
        )
    return version


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Within this, a field that is missing or of the wrong kind is reported as damage."""
    try:
        yield
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"This stored model is damaged: {error!r}") from error


def attributes_of(model: object, left_out: Collection[str] = ()) -> dict[str, Any]:
    """An object's attributes by name, those that a subclass keeps in slots included."""
    state = object.__getstate__(model)
    parts = state if isinstance(state, tuple) else (state,)
    both = {name: value for part in parts for name, value in (part or {}).items()}
    return {name: value for name, value in both.items() if name not in left_out}


def set_attributes(
    model: object, attributes: Mapping[str, Any], reserved: Collection[str] = ()
) -> None:
    """Give an object what ``attributes_of`` returned.

    Stored values must not take the place of the ``reserved`` ones, which loading has checked.
    """
    for name, value in attributes.items():
        if name in reserved or name in ("__dict__", "__class__"):
            raise ValueError(f"This stored model is damaged: it sets {name}")
        object.__setattr__(model, name, value)
