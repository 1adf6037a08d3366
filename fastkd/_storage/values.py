"""A model's state as JSON and plain arrays, and back. ``docs/files.md`` lists the forms.

Each JSON object has one key, which says what kind of value it stands for. Decoding makes only the
kinds that are listed here, and of classes only fastkd's public ones, so a file cannot run code.
"""

import datetime
import decimal
import math
import uuid
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import numpy as np

from fastkd._index.layouts import Layout
from fastkd._input.arrays import Array
from fastkd._storage import pickles
from fastkd._storage.archive import PLAIN_KINDS

_PUBLIC_MODULES = ("fastkd", "fastkd.neighbors")
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
# For each kind: its type, how to make it plain, and how to get it back.
_SIMPLE: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "range": (range, lambda span: [span.start, span.stop, span.step], lambda ends: range(*ends)),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "datetime": (datetime.datetime, str, datetime.datetime.fromisoformat),
    "timedelta": (
        datetime.timedelta,
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "uuid": (uuid.UUID, str, uuid.UUID),
}
_SIMPLE_KINDS = {row[0]: kind for kind, row in _SIMPLE.items()}


class Encoder:
    """Turns values into JSON, and collects the ``arrays`` that it refers to by number."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._numbers: dict[int, tuple[int, Array]] = {}  # holding an array keeps its id its own

    def model(self, model: Any) -> Any:
        """The JSON of an instance of a public class."""
        kind = type(model)
        if _public_class(kind.__module__, kind.__name__) is not kind:
            raise TypeError(
                f"Only fastkd's own classes can be saved, but for the sharded ones; got a "
                f"{kind.__module__}.{kind.__name__}. Pickle takes subclasses and pipelines."
            )
        state = self.value(model.__getstate__(), kind.__name__)
        return {"model": [kind.__module__, kind.__name__, state]}

    def value(self, value: Any, name: str) -> Any:
        """The JSON of a value, which errors call ``name``."""
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind in _SIMPLE_KINDS:
            return {_SIMPLE_KINDS[kind]: _SIMPLE[_SIMPLE_KINDS[kind]][1](value)}
        if kind is list or kind in _COLLECTIONS.values():
            items = [self.value(item, name) for item in value]
            return items if kind is list else {kind.__name__: items}
        if kind is Layout:
            return {"layout": [value.signature, self.value(value.fields, name)]}
        if isinstance(value, Mapping):
            if all(type(key) is str for key in value):
                return {"dict": {key: self.value(item, key) for key, item in value.items()}}
            return {"pairs": [self.value(list(pair), name) for pair in value.items()]}
        if isinstance(value, np.generic) and _is_plain(value.dtype):
            return {"scalar": [(array := np.array(value)).dtype.str, array.tobytes().hex()]}
        if isinstance(value, np.ndarray) and not np.ma.is_masked(value):
            if _is_plain(value.dtype):
                return {"array": self._number(value)}
            if value.dtype.kind in "OT":
                items = self.value(value.ravel().tolist(), name)
                return {"objects": [value.dtype.kind, value.shape, items]}
        if kind.__module__ in _PUBLIC_MODULES:
            return self.model(value)
        raise TypeError(
            f"A saved file holds only data, so it cannot hold {value!r:.80} in {name!r}. "
            "If that is a parameter, give it a plain value with set_params before saving. If it is "
            "a class, a group or a category, fit on strings or numbers. Or else use pickle."
        )

    def _number(self, array: Array) -> int:
        if id(array) not in self._numbers:
            self._numbers[id(array)] = len(self.arrays), array
            self.arrays.append(np.asarray(array, order="C"))
        return self._numbers[id(array)][0]


class Decoder:
    """Turns JSON back into values. ``dropped_layout`` tells whether a layout did not suit."""

    def __init__(self, read_array: Callable[[int], Array]) -> None:
        self.dropped_layout = False
        self._read_array, self._arrays = read_array, dict[int, Array]()

    def value(self, encoded: Any) -> Any:
        """The value that some JSON stands for."""
        if type(encoded) is list:
            return [self.value(item) for item in encoded]
        if type(encoded) is not dict:
            return encoded
        ((kind, content),) = encoded.items()
        if kind in _SIMPLE:
            return _SIMPLE[kind][2](content)
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](self.value([*content]))
        match kind, content:
            case "dict", dict():
                return {key: self.value(item) for key, item in content.items()}
            case "pairs", list():
                return dict(self.value(content))
            case "scalar", [str(dtype), str(digits)] if _is_plain(np.dtype(dtype)):
                return np.frombuffer(bytes.fromhex(digits), dtype)[0]
            case "array", int(number):
                if number not in self._arrays:
                    self._arrays[number] = self._read_array(number)
                return self._arrays[number]
            case "objects", ["O" | "T" as dtype, list(shape), list(items)]:
                array = np.fromiter(self.value(items), object, len(items)).reshape(shape)
                return array.astype(dtype, copy=False)
            case "layout", [signature, fields]:
                if not Layout.suits(signature):
                    self.dropped_layout = True
                    return None
                return Layout(self.value(fields), signature)
            case "model", [str(module), str(name), state]:
                return self._model(module, name, self.value(state))
        raise ValueError(f"it holds a value of an unknown form, {kind!r:.40}")

    def _model(self, module: str, name: str, state: Any) -> Any:
        if (kind := _public_class(module, name)) is None:
            raise ValueError(f"it holds a {module}.{name}, which this release does not have")
        if pickles.version_of(state) == 1:  # in which a field is itself a pickle
            raise ValueError("it holds a state of format 1, which no file ever had")
        model = kind.__new__(kind)
        model.__setstate__(state)
        return model


def _public_class(module_name: str, name: str) -> Any:
    if module_name not in _PUBLIC_MODULES:
        return None
    module = import_module(module_name)
    value = getattr(module, name) if name in module.__all__ else None
    return value if isinstance(value, type) else None


def _is_plain(dtype: np.dtype[Any]) -> bool:
    """Whether a value is its bytes on every machine, as a long double's are not."""
    return dtype.kind in PLAIN_KINDS and dtype.char not in "gG"
