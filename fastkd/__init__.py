"""Exact k-nearest-neighbour search, classification and regression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastkd._config import __version__ as __version__
from fastkd._config import show_config
from fastkd._storage.format1 import register_old_modules

if TYPE_CHECKING:
    from fastkd._storage.files import load as load
    from fastkd._storage.files import save as save
    from fastkd.methods import *  # noqa: F403
    from fastkd.neighbors import *  # noqa: F403

# This comes last so that, for a type checker too, it replaces the KDTree of fastkd.neighbors.
from fastkd.spatial import DynamicKDTree, KDTree, cKDTree  # type: ignore[assignment]

# These load on first use: estimators import scikit-learn where it is installed, and files zipfile.
_LAZY = {
    "fastkd._storage.files": ["load", "save"],
    "fastkd.neighbors": [
        "KNNImputer",
        "KNeighborsClassifier",
        "KNeighborsClassifierCV",
        "KNeighborsRegressor",
        "KNeighborsRegressorCV",
        "KNeighborsTransformer",
        "KernelDensity",
        "LocalOutlierFactor",
        "NearestNeighbors",
        "RadiusNeighborsClassifier",
        "RadiusNeighborsRegressor",
        "RadiusNeighborsTransformer",
        "kneighbors_graph",
        "radius_neighbors_graph",
        "sort_graph_by_row_values",
    ],
    "fastkd.methods": [
        "CondensedNearestNeighbors",
        "DANNClassifier",
        "DANNSubspace",
        "EditedNearestNeighbors",
        "ReliefF",
        "WAkNNClassifier",
    ],
}

__all__ = ["DynamicKDTree", "KDTree", "cKDTree", "show_config"]
__all__ += [name for names in _LAZY.values() for name in names]

register_old_modules()


def __getattr__(name: str) -> Any:
    for package, names in _LAZY.items():
        if package == f"fastkd.{name}":
            return import_module(package)
        if name in names:
            globals()[name] = value = getattr(import_module(package), name)
            return value
    raise AttributeError(f"module 'fastkd' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
