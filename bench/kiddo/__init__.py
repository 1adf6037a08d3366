"""The Rust crate kiddo as a peer, for two and three dimensions. Cargo builds it on first use.

It gets the settings that its documentation recommends: the immutable tree, this CPU's instructions
(AVX2 alone if fastkd is held to that), huge pages, and its handwritten SIMD where the nightly
compiler that this needs is installed.
"""

import ctypes
import functools
import os
import re
import shutil
import subprocess
import tomllib
import weakref
from pathlib import Path

import numpy as np

from fastkd import _core

_MANIFEST = Path(__file__).with_name("Cargo.toml")


def version() -> str | None:
    """The version that is built, or ``None`` without cargo."""
    pinned = tomllib.loads(_MANIFEST.read_text())["dependencies"]["kiddo"]["version"]
    return pinned.lstrip("=") if shutil.which("cargo") else None


@functools.cache
def _library() -> ctypes.CDLL:
    cpu = "x86-64-v3" if _core.isa_in_use() == "avx2" else "native"
    target = _MANIFEST.parents[2] / "build" / "kiddo" / cpu
    arguments = ["build", "-qr", "--locked", "--manifest-path", _MANIFEST, "--target-dir", target]
    if re.search(r"(?m)^nightly-\D", subprocess.getoutput("rustup toolchain list")):
        arguments = ["+nightly", *arguments, "--features", "kiddo/simd"]
    environment = os.environ | {"RUSTFLAGS": f"-C target-cpu={cpu}"}
    subprocess.run(["cargo", *arguments], env=environment, check=True)
    built = (target / "release").glob("*kiddo_peer.*")
    return ctypes.CDLL(str(next(f for f in built if f.suffix in (".so", ".dylib", ".dll"))))


class KDTree:
    """kiddo's tree of C-contiguous float32 or float64 ``points``."""

    def __init__(self, points: np.ndarray) -> None:
        build, self._query, free = (
            getattr(_library(), f"{action}_{points.dtype}_{points.shape[1]}")
            for action in ("build", "query", "free")
        )
        build.restype = ctypes.c_void_p
        self._dtype = points.dtype
        self._tree = ctypes.c_void_p(build(points.ctypes, ctypes.c_size_t(len(points))))
        weakref.finalize(self, free, self._tree)

    def query(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The squared distances and the rows of each query's ``k`` neighbours."""
        queries = np.ascontiguousarray(queries, self._dtype)
        shape = len(queries), k
        squares, rows = np.empty(shape, self._dtype), np.empty(shape, np.uint32)
        self._query(
            self._tree, queries.ctypes, *map(ctypes.c_size_t, shape), squares.ctypes, rows.ctypes
        )
        return squares, rows
