"""The global subspace in which classes differ locally (Hastie and Tibshirani, 1996)."""

from typing import Any, Self

import numpy as np

from fastkd._index.threads import worker_count
from fastkd._input.arrays import Floats, as_matrix, require_finite
from fastkd.learn.base import Transformer, atomic, numbered_names
from fastkd.learn.chunks import chunk_rows, run_chunks, split
from fastkd.learn.locality import Locality, neighborhood_size
from fastkd.learn.parameters import require_features, require_two_classes
from fastkd.learn.targets import as_labels, encode_labels
from fastkd.learn.validation import Array
from fastkd.search.index import Index


class DANNSubspace(Transformer):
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
        As in `DANNClassifier`. A row belongs to its own neighbourhood.
    n_jobs, verbose
        As in `KNeighborsClassifier`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Orthonormal directions, each with its largest entry positive.
    eigenvalues_ : ndarray of shape (n_features,)
        The average scatter along every direction, kept or not, largest first.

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

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Find the directions, from dense rows of at least two classes."""
        points = as_matrix(self._learn_features(X), "X")
        n_rows, dims = points.shape
        classes, codes = encode_labels(as_labels(y, n_rows))
        require_two_classes(classes, type(self).__name__)
        wanted = dims if self.n_components is None else self.n_components
        n_components = require_features(wanted, "n_components", dims)
        size = neighborhood_size(self.neighborhood_size, n_rows)
        workers = worker_count(self.n_jobs)
        index = Index(points, workers=workers)
        locality = Locality(points, codes, len(classes))
        # One unit for all the features keeps the directions, and the squares within range.
        unit = locality.exponents.max()
        total = np.zeros((dims, dims))

        def add_scatter(rows: slice, _: int) -> None:
            found = index.nearest(points[rows], size, workers=workers, first_row=rows.start)
            between = locality.scatter(*found, within_rows=0).between
            offsets = np.ldexp(between, locality.exponents - unit).reshape(-1, dims)
            total[:] += offsets.T @ offsets

        # Chunks follow one another, so that the sum does not depend on the number of threads.
        chunks = split(n_rows, chunk_rows(points, locality.bytes_a_query(size)))
        run_chunks(add_scatter, chunks, 1, self.verbose, "Measuring neighbourhoods")

        values, vectors = np.linalg.eigh(total / n_rows)
        components = vectors.T[::-1][:n_components]
        largest = np.take_along_axis(components, np.abs(components).argmax(axis=1)[:, None], 1)
        self.components_ = components * np.sign(largest)
        with np.errstate(over="ignore", under="ignore"):
            self.eigenvalues_ = np.ldexp(values[::-1].clip(0), 2 * unit)
        return self

    def transform(self, X: Any) -> Floats:
        """The coordinates of each row along ``components_``."""
        points = as_matrix(self._check_features(X), "X")
        require_finite(points, "X")
        # einsum, unlike a matrix product, rounds a row's numbers the same way in any batch.
        projected: Floats = np.einsum("ij,cj->ic", points, self.components_, dtype=np.float64)
        if not (finite := np.isfinite(projected).all(axis=1)).all():
            raise ValueError(f"The projection of row {finite.argmin()} of X overflows float64")
        return projected

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Names for the columns that ``transform`` returns."""
        self._input_names(input_features)
        return numbered_names("dannsubspace", len(self.components_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
