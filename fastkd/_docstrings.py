"""The entries that several public docstrings share, and the decorators that paste them in.

In a docstring, a line such as ``$metric $n_jobs`` stands for those entries of ``_ENTRIES``.
"""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import TypeVar

Documented = TypeVar("Documented", bound=Callable[..., object])

_ENTRIES = {
    # The estimators' parameters
    "n_neighbors": """
n_neighbors : int, default=5
    How many neighbours each query has.""",
    "radius": """
radius : float, default=1.0
    Rows at this distance or nearer are neighbours.""",
    "weights": """
weights : {"uniform", "distance", "distance_squared"} or callable, default="uniform"
    A neighbour counts 1, 1/d or 1/d^2. Under the last two, neighbours at distance 0 take the whole
    weight. A callable maps a 2-D array of distances, a row for each query, to non-negative
    weights of the same shape. A k-nearest call gives it the whole batch. Under Dask and in the
    radius estimators it must treat each row alone.""",
    "algorithm": """
algorithm : {"auto", "kd_tree", "brute", "ball_tree"}, default="auto"
    All give the same answer. ``"auto"`` and ``"ball_tree"`` choose by the cost on this data.""",
    "leaf_size": """
leaf_size : int, default=30
    Accepted for compatibility, and ignored.""",
    "p": """
p : float, default=2
    The power of the Minkowski metric, above 0.""",
    "metric": """
metric : str, callable or DistanceMetric, default="minkowski"
    Or ``euclidean``, ``sqeuclidean``, ``manhattan``, ``chebyshev``, ``seuclidean``,
    ``mahalanobis``, ``cosine``, ``correlation``, ``inner_product``, ``canberra``, ``braycurtis``,
    ``hamming``, ``haversine`` or ``precomputed``. For bits: ``jaccard``, ``dice``, ``yule``,
    ``rogerstanimoto``, ``russellrao`` or ``sokalsneath``. For missing values: ``nan_euclidean``, or
    ``gower``, which takes categories too. A function gets two rows, and returns their distance.""",
    "metric_params": """
metric_params : dict, optional
    ``w`` for ``minkowski`` and ``hamming``; ``V`` for ``seuclidean``; ``VI`` or ``V`` for
    ``mahalanobis``; ``packed`` and ``n_bits`` for rows from ``np.packbits``; ``categorical``, a
    list of columns, for ``gower``; and a function's own keywords.""",
    "n_jobs": """
n_jobs : int, optional
    The number of threads: None is one, -1 one for each usable processor, -2 all but one.""",
    "standardize": """
standardize : bool, default=False
    Divide each feature by its standard deviation in the training data.""",
    "search": "$algorithm $leaf_size $p $metric $metric_params $n_jobs $standardize",
    "verbose": """
verbose : bool, default=False
    Show a progress bar, which needs tqdm.""",
    "class_weight": """
class_weight : "balanced", dict or list of dict, optional
    Multiplies a class's votes. ``"balanced"`` is inverse to the class's total weight in the
    training data. Several outputs may have a dict each.""",
    "class_k": """
class_k : {"fixed", "proportional"}, default="fixed"
    ``"proportional"`` lets a class of N_c rows count only the nearest ceil(k N_c / max N)
    neighbours, and scores it by its share of their votes.""",
    "ks": """
ks : iterable of int, optional
    The values to try. By default 1 to sqrt(n_samples), and at most 50.""",
    "cv": """
cv : int, splitter or iterable of (train, test) indices, optional
    An integer gives unshuffled folds, stratified for a classifier, as in ``GridSearchCV``.
    Whatever is learned from the data (``standardize``, ``V``, class sizes) is learned inside each
    fold. The default is leave-one-out, or with ``groups`` leave-one-group-out. Both take one
    search, and learn those once, from all the rows.""",
    "any_scorer": """
Any other scikit-learn scorer, or function of ``(estimator, X, y)``, is called for each k, and
may ask only for the predictions or probabilities of the ``X`` that it is given.""",
    "when_parameters_apply": """
``n_neighbors``, ``radius``, ``weights``, ``mode``, ``n_jobs`` and ``verbose`` are read by each
call. A change to any other parameter takes effect at the next ``fit``.""",
    "markers": """
A value of at least 1e9 in magnitude that lies more than 1e7 typical gaps from its column's
median is taken for a no-data marker, with a warning, and does not set the feature's scale.""",
    # Their attributes
    "features_in": """
n_features_in_ : int
    The number of columns seen by ``fit``.
feature_names_in_ : ndarray
    Their names, only after fitting on a frame whose column names are strings.""",
    "fitted": """
$features_in
n_samples_fit_ : int
    The number of training rows.
effective_metric_ : str
    The metric in use: for ``minkowski``, the name of its norm if it has one.
effective_metric_params_ : dict
    Its parameters.""",
    "classes": """
classes_ : ndarray, or a list of them for several outputs
    The sorted labels.
outputs_2d_ : bool
    Whether there are several outputs.""",
    "choice_of_k": """
ks_ : ndarray
    The values tried, ascending.
cv_scores_ : ndarray
    The score of each: the mean over the folds, or pooled if ``cv`` is None.
n_neighbors_ : int
    The smallest k with the best score.
scoring_ : str
    The name of the score that was used.""",
    # Their methods' arguments and results
    "X_fit": """
X : array-like, frame or sparse matrix of shape (n_samples, n_features)
    The training rows, or their square matrix of distances if the metric is ``"precomputed"``.""",
    "X_dense": """
X : array-like or frame of shape (n_samples, n_features)
    Dense rows.""",
    "X_sampled": """
X : array-like or frame of shape (n_samples, n_features)
    The training rows. Editing also takes a sparse matrix.""",
    "X_query": """
X : array-like, frame or sparse matrix of shape (n_queries, n_features), or None
    The queries. None stands for the training rows, each of which is then not its own neighbour.""",
    "y_labels": """
y : array-like of shape (n_samples,)
    Each row's label, of any type that sorts.""",
    "y_outputs": """
y : array-like of shape (n_samples,) or (n_samples, n_outputs)
    Each row's target: for a classifier a label of any type that sorts, and otherwise a number.""",
    "y_ignored": """
y : None
    Ignored.""",
    "sample_weight": """
sample_weight : array-like of shape (n_samples,), optional
    Multiplies each row's vote. A row of weight 0 is never a neighbour, and takes no part in what
    the metric estimates.""",
    "sample_weight_cv": """
$sample_weight
    It also weighs the row's part in the score.""",
    "groups": """
groups : array-like of shape (n_samples,), optional
    Each row's group, such as a patient: an integer or a string, for ``in_group`` and
    ``not_in_group`` to name.""",
    "filters": """
mask : array-like of bool, optional
    A flag for each row of the index. ``True`` hides it.
in_group : label or array-like of labels, optional
    Only rows of this group are found: one label, or one for each query.
not_in_group : label or array-like of labels, optional
    Likewise, rows of this group are not found.""",
    "groups_cv": """
$groups
    They also go to the splitter that is given as ``cv``. Without one, each row is scored by the
    rows of the other groups.""",
    "graph_mode": """
mode : {"connectivity", "distance"}, default="connectivity"
    Whether the entries are ones or distances.""",
    "input_features": """
input_features : array-like of str, optional
    The names of the input's columns, which must be those that ``fit`` saw, if it saw any.""",
    "self": """
self
    This estimator, fitted. If the call fails, it is left as it was.""",
    # The trees with scikit-learn's interface, densities, and the functions that make graphs
    "tree_parameters": """
data : array-like or frame of shape (n_samples, n_features)
    Dense rows, which are copied.
leaf_size : int, default=40
    Accepted for compatibility, and ignored.
metric : str or callable, default="minkowski"
    One of ``valid_metrics``, or anything else that `NearestNeighbors` takes but ``precomputed``.
sample_weight : array-like of shape (n_samples,), optional
    How much each row counts in ``kernel_density``. The searches pay it no heed.
**kwargs : dict
    The metric's parameters, such as ``p``, ``w``, ``V`` or ``VI``.""",
    "tree_attributes": """
data : ndarray of shape (n_samples, n_features)
    A read-only float64 copy of the rows, made on first use.
sample_weight : ndarray or None
    Their weights.
sum_weight : float
    Their total weight.
valid_metrics : list of str
    The names that ``metric`` may have.""",
    "X_dense_query": """
X : array-like or frame of shape (n_queries, n_features)
    Dense queries.""",
    "density_kernel": """
kernel : str, default="gaussian"
    Or ``exponential``, or one that ends at the bandwidth: ``tophat``, ``epanechnikov``, ``linear``
    or ``cosine``.""",
    "X_graph": """
X : array-like, frame or sparse matrix of shape (n_samples, n_features), or estimator
    The rows, or a fitted estimator with the same metric, whose index is then used.""",
    "include_self": """
include_self : bool or "auto", default=False
    Whether a row may be its own neighbour. ``"auto"`` allows it in a graph of ones.""",
    # Dask
    "dask_arguments": """
estimator : estimator
    A fitted fastkd classifier or regressor, or a ``Pipeline`` that ends in one. A later ``fit``
    does not change the result.
X : Dask array or frame, or array-like of shape (n_queries, n_features)
    The queries. Each block of a frame reaches the estimator as a frame.""",
    "sharded": """
``fit`` takes a dense Dask array or frame, builds the shards on the workers, and waits for them.
Answers are lazy if the queries are in Dask or are None. The metric cannot be ``"precomputed"``,
and ``n_jobs`` counts the threads of each Dask task.""",
    # KDTree's arguments
    "x": """
x : array_like of shape (..., m)
    The queries.""",
    "k_ranks": """
k : int or sequence of int, default=1
    The number of neighbours, or the ranks of those wanted, starting from 1.""",
    "eps": """
eps : float, default=0
    Above 0 the ranking is approximate: each distance is at most ``1 + eps`` times the
    true one of its rank.""",
    "distance_upper_bound": """
distance_upper_bound : float, optional
    Only rows strictly nearer than this are neighbours.""",
    "return_sorted": """
return_sorted : bool, optional
    Accepted for compatibility. The lists are always sorted.""",
    "return_length": """
return_length : bool, default=False
    Whether to give only the lengths of the lists.""",
    "corners": """
lower, upper : array_like of shape (..., m)
    The corners of each box, which broadcast against each other. An edge may be infinite. In a
    periodic tree a box must not cross the boundary.""",
    "box_hits": """
indptr : ndarray of shape (n_boxes + 1,)
    The rows inside box ``i`` are at ``indptr[i]:indptr[i + 1]``. The two arrays are the fields of
    a named tuple.
indices : ndarray
    The numbers of the rows, ascending for each box.""",
    "r_each": """
r : float or array_like
    The inclusive radius: one, or one for each query.""",
    "r_one": """
r : float
    The inclusive radius.""",
    "power": """
p : float, default=2
    The Minkowski norm, from 1 to infinity.""",
    "eps_ignored": """
eps : float, default=0
    Accepted for compatibility. The answer is always exact.""",
    "workers": """
workers : int, default=1
    The number of threads: -1 is one for each usable processor, -2 all but one.""",
    "other": """
other : KDTree
    The tree that holds the second row of each pair. It is measured in this tree's box.""",
}
_REFERENCES = re.compile(r"^( *)(\$\w+(?: \$\w+)*)$", re.MULTILINE)


def documented(item: Documented) -> Documented:
    """Paste the shared entries into the docstring of a function, or of a class and its methods."""
    members = vars(item).values() if isinstance(item, type) else ()
    for member in (item, *filter(inspect.isfunction, members)):
        if member.__doc__:
            member.__doc__ = _expand(member.__doc__)
    return item


def public(module: str) -> Callable[[Documented], Documented]:
    """``documented``, for a name that pickles and ``help`` should look for in ``module``."""

    def publish(item: Documented) -> Documented:
        item.__module__ = module
        return documented(item)

    return publish


def _expand(text: str) -> str:
    def entries(line: re.Match[str]) -> str:
        pasted = "\n".join(_expand(_ENTRIES[name[1:]].lstrip()) for name in line[2].split())
        return textwrap.indent(pasted, line[1])

    return _REFERENCES.sub(entries, text) if "$" in text else text
