"""Kernel density estimation."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._docstrings import public
from fastkd._index.density import Density, Smoothing
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Floats
from fastkd._input.parameters import require_choice, require_integer
from fastkd.neighbors._base import Estimator
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._tree_base import weighted_rows
from fastkd.neighbors._trees import BallTree, BinaryTree, KDTree

_ALGORITHMS = ("auto", "kd_tree", "ball_tree")


@public("fastkd")
class KernelDensity(Estimator):
    """Estimate a density as the mean of a kernel around each training row.

    Parameters
    ----------
    bandwidth : float, "scott" or "silverman", default=1.0
        The kernel's width. The two rules use only the numbers of rows and columns, as in
        scikit-learn. So they ignore the rows' weights, and suit columns of unit variance.
    algorithm : {"auto", "kd_tree", "ball_tree"}, default="auto"
        All give the same answer in the same way.
    $density_kernel
    metric : str or callable, default="euclidean"
        As for `NearestNeighbors`. The density integrates to 1 only under ``euclidean``.
    atol : float, default=0
        A density may be off by ``atol + rtol * density``, which saves time. By default it is
        exact but for rounding.
    rtol : float, default=0
        See ``atol``.
    breadth_first : bool, default=True
        Accepted for compatibility, and ignored.
    leaf_size : int, default=40
        Accepted for compatibility, and ignored.
    metric_params : dict, optional
        As for `NearestNeighbors`, and ``p`` for ``minkowski``.
    $n_jobs

    Attributes
    ----------
    bandwidth_ : float
        The bandwidth in use.
    tree_ : fastkd.neighbors.KDTree or BallTree
        The training rows and their weights.
    $features_in

    Examples
    --------
    >>> import numpy as np
    >>> from fastkd import KernelDensity
    >>> model = KernelDensity(bandwidth=2, kernel="linear").fit([[0], [1]])
    >>> np.exp(model.score_samples([[0], [2], [3]])).round(3)
    array([0.375, 0.125, 0.   ])
    """

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: Any = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @keeping_denormals
    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Index the training rows.

        Parameters
        ----------
        $X_dense $y_ignored
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts. Only their ratios matter.

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import KernelDensity
        >>> KernelDensity(bandwidth="scott").fit([[x] for x in range(32)]).bandwidth_
        0.5
        """
        require_choice(self.algorithm, "The 'algorithm' parameter", _ALGORITHMS)
        options = {"algorithm": "kd_tree", "leaf_size": self.leaf_size, "n_jobs": self.n_jobs}
        state = weighted_rows(X, sample_weight, self.metric, self.metric_params, **options)
        bandwidth, n_columns = self.bandwidth, state.columns.n_columns
        if isinstance(bandwidth, str):
            factors = {"scott": 1, "silverman": (n_columns + 2) / 4}
            factor = factors[require_choice(bandwidth, "A rule for the bandwidth", factors)]
            bandwidth = (factor * state.index.n_rows) ** (-1 / (n_columns + 4))
        return self._adopt(state.learning(bandwidth_=self._smoothing(bandwidth).bandwidth))

    @keeping_denormals
    def score_samples(self, X: Any) -> Floats:
        """Give the logarithm of the density, which is right even where the density underflows.

        Parameters
        ----------
        $X_dense_query

        Returns
        -------
        ndarray of shape (n_queries,)
            Natural logarithms. Where a kernel without tails reaches no row, minus infinity.

        Examples
        --------
        >>> from fastkd import KernelDensity
        >>> KernelDensity().fit([[0]]).score_samples([[0], [1000]]).round(2).tolist()
        [-0.92, -500000.92]
        """
        state = self._fitted()
        density: Density = state.derived
        queries, bandwidth = self._queries(state, X).require_dense(), state.learned["bandwidth_"]
        return density.logarithms(queries, self._smoothing(bandwidth), worker_count(self.n_jobs))

    @keeping_denormals
    def score(self, X: Any, y: object = None) -> float:
        """Give the log-likelihood of some rows.

        Parameters
        ----------
        $X_dense_query $y_ignored

        Returns
        -------
        float
            The sum of ``score_samples(X)``.

        Examples
        --------
        >>> from fastkd import KernelDensity
        >>> round(KernelDensity().fit([[0]]).score([[0], [1]]), 2)
        -2.34
        """
        return float(self.score_samples(X).sum())

    @keeping_denormals
    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draw rows from a ``gaussian`` or ``tophat`` density, taking its metric for Euclidean.

        Parameters
        ----------
        n_samples : int, default=1
            How many to draw.
        random_state : int, RandomState or Generator, optional
            The source of the draws. By default NumPy's global one.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The new rows.

        Examples
        --------
        >>> from fastkd import KernelDensity
        >>> KernelDensity(bandwidth=0.1).fit([[0], [9]]).sample(2, random_state=0).round()
        array([[9.],
               [9.]])
        """
        state, count = self._fitted(), require_integer(n_samples, "n_samples", minimum=0)
        if self.kernel not in ("gaussian", "tophat"):
            raise NotImplementedError("Only the 'gaussian' and 'tophat' kernels can be sampled")
        if np.any(state.index.metric.arrays.get("categorical", False)):
            raise ValueError("A density over categories cannot be sampled, as noise would be added")
        random: Any = np.random if random_state is None else random_state
        random = random if hasattr(random, "uniform") else np.random.RandomState(random)
        weights = state.learned["sample_weight"]
        ends = np.cumsum(
            np.ones(state.index.n_rows) if weights is None else weights / weights.max()
        )
        chosen = ends.searchsorted(random.uniform(size=count) * ends[-1], "right")
        offsets = random.normal(size=(count, state.columns.n_columns))
        if self.kernel == "tophat":
            radii = random.uniform(size=count) ** (1 / state.columns.n_columns)
            offsets *= (radii / np.linalg.norm(offsets, axis=1))[:, None]
        rows: Floats = state.index.rows()[chosen] + state.learned["bandwidth_"] * offsets
        return rows

    @property
    def tree_(self) -> BinaryTree:
        """The training rows and their weights, as a tree that shares this model's index."""
        return (BallTree if self.algorithm == "ball_tree" else KDTree)._around(self._fitted())

    def _smoothing(self, bandwidth: Any) -> Smoothing:
        return Smoothing.checked(self.kernel, bandwidth, self.atol, self.rtol)

    def _derive(self, state: Fitted) -> Fitted:
        return state._replace(derived=Density(state.index, state.learned["sample_weight"]))
