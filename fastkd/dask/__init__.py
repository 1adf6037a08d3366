"""Queries and training data in Dask arrays. Work runs on whichever scheduler Dask is using."""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError('fastkd.dask needs Dask: pip install "dask[array,distributed]"') from error

from fastkd._storage.format1 import StoredIndex as _ShardedIndex  # noqa: F401  # format 1's name
from fastkd.dask._predict import predict, predict_proba
from fastkd.dask._sharded import ShardedKNeighborsClassifier, ShardedNearestNeighbors

__all__ = ["ShardedKNeighborsClassifier", "ShardedNearestNeighbors", "predict", "predict_proba"]
