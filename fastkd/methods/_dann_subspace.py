"""The global subspace in which classes differ locally (Hastie and Tibshirani, 1996)."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._docstrings import public
from fastkd._index.batches import search_in_chunks
from fastkd._index.index import Index
from fastkd._index.metrics.metric import Metric
from fastkd._index.progress import progress
from fastkd._index.request import NEAREST, Answer, Request
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Array, Floats, Points
from fastkd._input.parameters import require_count
from fastkd._input.table import Table
from fastkd.methods._locality import LocalScatter, feature_deviations, neighborhood_size
from fastkd.methods._supervised import SupervisedTransformer
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._roles import input_names, numbered_names
from fastkd.neighbors._targets import Classes


@public("fastkd")
class DANNSubspace(SupervisedTransformer):
    """Project on the directions in which nearby rows of different classes differ most.

    The between-class scatter of `DANNClassifier` is averaged over the neighbourhoods of all the
    training rows, and its leading eigenvectors are kept. Unlike linear discriminant analysis,
    this sees classes that share a mean, such as a ball inside a shell. Like principal components,
    it depends on the features' units: standardise them first if they differ.

    Parameters
    ----------
    n_components : int, optional
        How many directions to keep; by default all. Look for a gap in ``eigenvalues_``.
    neighborhood_size : int, optional
        How many rows, a row itself included, its scatter is estimated from. By default a fifth of
        the rows, but at least 50 and at most 200.
    $n_jobs $verbose

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Orthonormal directions, each with its largest entry positive.
    eigenvalues_ : ndarray of shape (n_features,)
        The average scatter along every direction, kept or not, largest first.
    $features_in

    Notes
    -----
    $markers

    Examples
    --------
    >>> import numpy as np
    >>> from fastkd import DANNSubspace
    >>> X = np.random.default_rng(0).normal(size=(1000, 4))
    >>> subspace = DANNSubspace(1).fit(X, abs(X[:, 2]) > 0.7)
    >>> int(subspace.components_[0].argmax()), subspace.transform(X).shape
    (2, (1000, 1))
    """

    def __init__(
        self,
        n_components: int | None = None,
        neighborhood_size: int | None = None,
        *,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.neighborhood_size = neighborhood_size
        self.n_jobs = n_jobs
        self.verbose = verbose

    @keeping_denormals
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Find the directions, from rows of at least two classes.

        Parameters
        ----------
        $X_dense $y_labels

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import DANNSubspace
        >>> X, y = [[0, 5], [1, 5], [8, 5], [9, 5]], [0, 0, 1, 1]
        >>> DANNSubspace(1).fit(X, y).components_
        array([[1., 0.]])
        """
        columns, points, classes = self._read_training(X, y)
        dims = points.shape[1]
        wanted = dims if self.n_components is None else self.n_components
        n_components = require_count(wanted, "n_components", dims, "n_features")
        between, unit = self._mean_scatter(points, classes)
        values, vectors = np.linalg.eigh(between)
        components = vectors.T[::-1][:n_components]
        largest = np.take_along_axis(components, np.abs(components).argmax(axis=1)[:, None], 1)
        with np.errstate(over="ignore", under="ignore"):
            eigenvalues = np.ldexp(values[::-1].clip(0), 2 * unit)
        learned = {"components_": components * np.sign(largest), "eigenvalues_": eigenvalues}
        return self._adopt(Fitted(columns, learned))

    @keeping_denormals
    def transform(self, X: Any) -> Floats:
        """Give the coordinates of each row along ``components_``.

        Parameters
        ----------
        $X_dense

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The projected rows.

        Examples
        --------
        >>> from fastkd import DANNSubspace
        >>> X, y = [[0, 5], [1, 5], [8, 5], [9, 5]], [0, 0, 1, 1]
        >>> DANNSubspace(1).fit(X, y).transform([[3, 7]])
        array([[3.]])
        """
        state = self._fitted()
        points, components = self._queries(state, X).read_finite(), state.learned["components_"]
        # einsum, unlike a matrix product, rounds a row's numbers the same way in any batch.
        projected: Floats = np.einsum("ij,cj->ic", points, components, dtype=np.float64)
        if not (finite := np.isfinite(projected).all(axis=1)).all():
            raise ValueError(f"The projection of row {finite.argmin()} of X overflows float64")
        return projected

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the columns that ``transform`` returns.

        Parameters
        ----------
        $input_features

        Returns
        -------
        ndarray of str
            A name for each component.

        Examples
        --------
        >>> from fastkd import DANNSubspace
        >>> X, y = [[0, 5], [1, 5], [8, 5], [9, 5]], [0, 0, 1, 1]
        >>> DANNSubspace(1).fit(X, y).get_feature_names_out().tolist()
        ['dannsubspace0']
        """
        state = self._fitted()
        input_names(state, input_features)
        return numbered_names("dannsubspace", len(state.learned["components_"]))

    def _mean_scatter(self, points: Points, classes: Classes) -> tuple[Floats, int]:
        """The between-class scatter over all neighbourhoods, and its unit as a power of two."""
        n_rows, dims = points.shape
        size, workers = neighborhood_size(self.neighborhood_size, n_rows), worker_count(self.n_jobs)
        scatter = LocalScatter(points, classes, feature_deviations(points))
        # One unit for all the features keeps the directions, and the squares within range.
        unit = scatter.exponents.max()
        total = np.zeros((dims, dims))

        def add(rows: slice, answer: Answer) -> None:
            between = scatter.around(answer.distances, answer.indices, within_rows=0).between
            offsets = np.ldexp(between, scatter.exponents - unit).reshape(-1, dims)
            total[:] += offsets.T @ offsets

        with progress(self.verbose, n_rows, "Measuring neighbourhoods") as advance:
            search_in_chunks(
                Index(points, Metric.learn(points), workers=workers),
                Table(points),
                Request(NEAREST, k=size, workers=workers),
                add,
                extra_bytes=scatter.bytes_a_query(size),
                in_order=True,
                advance=advance,
            )
        return total / n_rows, unit
