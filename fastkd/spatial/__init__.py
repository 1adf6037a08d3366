"""SciPy's interface: what replaces ``scipy.spatial.KDTree``."""

from fastkd.spatial._dynamic import DynamicKDTree
from fastkd.spatial._kdtree import KDTree

cKDTree = KDTree

__all__ = ["DynamicKDTree", "KDTree", "cKDTree"]
