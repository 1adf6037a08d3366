"""The version that every pickle carries.

A state holds parameters, data and learned values as plain Python objects and arrays, never an
index's layout. Loading passes them through the checks that new input gets and rebuilds the index,
so a damaged file cannot steer C code.
"""

from collections.abc import Mapping
from typing import Any

FORMAT_VERSION = 1
_VERSION_KEY = "fastkd_format"


def stamp(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The state to pickle: ``fields`` and the format version."""
    return {_VERSION_KEY: FORMAT_VERSION, **fields}


def unstamp(state: object, *required: str) -> dict[str, Any]:
    """The fields of a state that ``stamp`` made, which must include those ``required``."""
    if not isinstance(state, dict) or type(state.get(_VERSION_KEY)) is not int:
        raise ValueError("This fastkd pickle is damaged: it has no format version")
    fields = dict(state)
    version = fields.pop(_VERSION_KEY)
    if not 1 <= version <= FORMAT_VERSION:
        raise ValueError(
            f"This pickle has format version {version}, but this fastkd reads versions up to "
            f"{FORMAT_VERSION}; load it with the release that wrote it, or a later one"
        )
    if missing := [name for name in required if name not in fields]:
        raise ValueError(f"This fastkd pickle is damaged: it lacks {', '.join(missing)}")
    return fields
