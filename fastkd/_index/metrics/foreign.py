"""Recognising, among other libraries' functions and objects, the metrics that are in our table."""

from collections.abc import Mapping
from typing import Any

# These agree with ours on all that both accept. SciPy's other boolean functions do not, as they
# multiply numbers that we would take as bits.
_SCIPY_FUNCTIONS = {
    "braycurtis": (),
    "canberra": (),
    "chebyshev": (),
    "cityblock": (),
    "correlation": (),
    "cosine": (),
    "euclidean": (),
    "hamming": ("w",),
    "jaccard": (),
    "mahalanobis": ("VI",),
    "minkowski": ("p", "w"),
    "seuclidean": ("V",),
    "sqeuclidean": (),
}
# scikit-learn's Bray-Curtis divides by the sum of |x| + |y|, where SciPy's and ours have |x + y|.
_PLAIN_OBJECTS = [
    "canberra",
    "chebyshev",
    "dice",
    "euclidean",
    "hamming",
    "haversine",
    "jaccard",
    "manhattan",
    "rogerstanimoto",
    "russellrao",
    "sokalsneath",
]


def is_foreign(metric: object) -> bool:
    """Whether ``metric`` is a function or one of scikit-learn's ``DistanceMetric`` objects."""
    return callable(metric) or hasattr(metric, "pairwise")


def native_form(metric: Any, arguments: Mapping[str, Any]) -> tuple[str, dict[str, Any]] | None:
    """The name and the ``metric_params`` under which we compute a foreign metric, if we do."""
    if callable(metric):
        name = getattr(metric, "__name__", "")
        is_scipys = getattr(metric, "__module__", None) == "scipy.spatial.distance"
        if is_scipys and name in _SCIPY_FUNCTIONS and set(arguments) <= set(_SCIPY_FUNCTIONS[name]):
            return name, {"p": 2, **arguments}
        return None
    if set(arguments) - {"p"}:
        raise ValueError("A DistanceMetric holds its own parameters, so it takes no metric_params")
    if not type(metric).__module__.startswith("sklearn."):
        return None
    name = type(metric).__name__.partition("Distance")[0].lower()
    # The objects show their parameters only in the state that they pickle.
    p, vector, matrix = metric.__getstate__()[:3]
    parameters: dict[str, dict[str, Any]] = {
        "minkowski": {"p": p, "w": vector if len(vector) else None},
        "seuclidean": {"V": vector},
        "mahalanobis": {"VI": matrix},
        **{plain: {} for plain in _PLAIN_OBJECTS},
    }
    return (name, parameters[name]) if name in parameters else None
