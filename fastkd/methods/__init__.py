"""Published refinements of kNN: learned metrics, feature selection, and thinning the rows."""

from fastkd.methods._condensed import CondensedNearestNeighbors
from fastkd.methods._dann import DANNClassifier
from fastkd.methods._dann_subspace import DANNSubspace
from fastkd.methods._edited import EditedNearestNeighbors
from fastkd.methods._relieff import ReliefF
from fastkd.methods._waknn import WAkNNClassifier

__all__ = [
    "CondensedNearestNeighbors",
    "DANNClassifier",
    "DANNSubspace",
    "EditedNearestNeighbors",
    "ReliefF",
    "WAkNNClassifier",
]
