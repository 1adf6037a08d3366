"""Generated and real data sets. A real one that is absent loads as ``None``, and is reported."""

import gzip
import os
from pathlib import Path
from typing import Any

import numpy as np

folder = Path(os.environ["FASTKD_DATA"]) if "FASTKD_DATA" in os.environ else None
missing: set[str] = set()

_DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def path(filename: str) -> Path | None:
    """Where a real data set's file is."""
    if folder and (folder / filename).exists():
        return folder / filename
    missing.add(filename)
    return None


def real(name: str) -> dict[str, np.ndarray] | None:
    """The arrays in ``name``.npz."""
    file = path(f"{name}.npz")
    return dict(np.load(file)) if file else None


def fashion_mnist() -> dict[str, np.ndarray] | None:
    """Training images ``X`` and test images ``Q`` as uint8 rows, with labels ``y`` and ``y_Q``."""
    source = _DEBIAN_FASHION_MNIST if _DEBIAN_FASHION_MNIST.exists() else path("fashion-mnist")
    if source is None:
        return None

    def read(name: str, header_bytes: int) -> np.ndarray:
        content = gzip.decompress((source / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_bytes)

    return {
        "X": read("train-images-idx3", 16).reshape(-1, 784),
        "Q": read("t10k-images-idx3", 16).reshape(-1, 784),
        "y": read("train-labels-idx1", 8),
        "y_Q": read("t10k-labels-idx1", 8),
    }


def uniform(n: int, d: int, dtype: Any = np.float64, seed: int = 0) -> np.ndarray:
    """Points in the unit cube."""
    return np.random.default_rng(seed).random((n, d), dtype)


def gaussian(n: int, d: int, dtype: Any = np.float64, seed: int = 0) -> np.ndarray:
    """Standard normal points."""
    return np.random.default_rng(seed).standard_normal((n, d), dtype)


def shape(points: np.ndarray) -> str:
    """A matrix's shape for a case's name, such as ``1M x 3``."""
    return f"{count(points.shape[0])} x {points.shape[1]}"


def count(n: int) -> str:
    """A rounded count, such as ``500k``."""
    scale, suffix = (1e6, "M") if n >= 999_500 else (1e3, "k") if n >= 1000 else (1, "")
    return f"{n / scale:.3g}{suffix}"
