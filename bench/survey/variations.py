"""Filters, updates and mapped files: how fastkd does each, and how a peer gets the same answer."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import fastkd
from bench.peers import Library
from bench.survey.draws import TREE_INTERFACES, Draw

_UPDATES = 20


class Plain:
    """A new index of all the rows. Subclasses change one thing about the job."""

    #: The rows that the peers index.
    rows: Any = slice(None)
    #: Whether a peer has to build its index again for each batch.
    rebuilds = False

    def __init__(self, job: Draw, X: np.ndarray, labels: Any, rng: np.random.Generator) -> None:
        self.job, self.labels = job, labels
        self.draw(X, rng)

    def draw(self, X: np.ndarray, rng: np.random.Generator) -> None:
        """Choose whatever is random."""

    def ours(self, library: Library) -> Library:
        """Our way."""
        return library

    def theirs(self, library: Library) -> Library:
        """A peer's way."""
        return library


class Mapped(Plain):
    """Our index is mapped from a file. The peers' are in memory."""

    def ours(self, library: Library) -> Library:
        """See ``Plain``."""

        def build(module, X):
            with tempfile.TemporaryDirectory() as folder:
                fastkd.save(library.build(module, X), Path(folder, "index"))
                return fastkd.load(Path(folder, "index"), mmap=True)

        return library._replace(build=build)


class Updated(Plain):
    """Half of our rows are added in steps, and a fifth removed. Peers index the rest at once."""

    def draw(self, X: np.ndarray, rng: np.random.Generator) -> None:
        """See ``Plain``."""
        starts = np.unique([len(X) // 2, *rng.integers(len(X) // 2, len(X), _UPDATES)])
        self.steps = np.split(np.arange(len(X)), starts)
        self.rows = rng.random(len(X)) > 0.2

    def ours(self, library: Library) -> Library:
        """See ``Plain``."""

        def build(module, X):
            if self.job.interface in TREE_INTERFACES:
                model = fastkd.DynamicKDTree(X[:0])
            else:
                model = library.build(module, X)
                model = type(model)(**model.get_params())
            for step in self.steps:
                if self.job.interface in TREE_INTERFACES:
                    model.add(X[step])
                else:
                    model.partial_fit(X[step], None if self.labels is None else self.labels[step])
                model.remove(step[~self.rows[step]])
            return model

        return library._replace(build=build)


class Masked(Plain):
    """A mask hides a region or a random share. A mask comes with each call, so peers rebuild."""

    rebuilds = True

    def draw(self, X: np.ndarray, rng: np.random.Generator) -> None:
        """See ``Plain``."""
        n_visible = max(int(len(X) * rng.choice([0.01, 0.1, 0.5, 0.9])), 2 * self.job.k)
        order = np.argsort(X[:, 0]) if rng.random() < 0.5 else rng.permutation(len(X))
        self.rows = np.isin(np.arange(len(X)), order[:n_visible])

    def ours(self, library: Library) -> Library:
        """See ``Plain``."""
        mask = ~self.rows
        return library._replace(
            query=lambda index, Q, k: library.query(index, Q, k, mask=mask),
            predict=library.predict and (lambda model, Q: model.predict(Q, mask=mask)),
        )


class _Grouped(Plain):
    groups: np.ndarray
    chosen: np.ndarray  # a group for each query of a batch

    def ours(self, library: Library) -> Library:
        """See ``Plain``."""

        def build(module, X):
            if self.job.interface in TREE_INTERFACES:
                return fastkd.KDTree(X, groups=self.groups)
            return library.build(module, X).fit(X, groups=self.groups)

        def query(index, Q, k):
            return library.query(index, Q, k, **{self.job.variation: self.chosen[: len(Q)]})

        return library._replace(build=build, query=query)


class InGroup(_Grouped):
    """Each query searches one of up to 100 scattered groups. Peers have an index for each."""

    def draw(self, X: np.ndarray, rng: np.random.Generator) -> None:
        """See ``Plain``."""
        n_groups = min(rng.choice([2, 10, 100]), len(X) // (2 * self.job.k))
        self.groups = rng.permutation(len(X)) % n_groups
        self.chosen = rng.integers(n_groups, size=self.job.batch)

    def theirs(self, library: Library) -> Library:
        """See ``Plain``."""

        def build(module, X):
            return [library.build(module, X[self.groups == g]) for g in np.unique(self.groups)]

        def query(indexes, Q, k):
            chosen, distances = self.chosen[: len(Q)], np.empty((len(Q), k))
            order = np.argsort(chosen, kind="stable")
            for asked in np.split(order, np.flatnonzero(np.diff(chosen[order])) + 1):
                found = library.query(indexes[chosen[asked[0]]], Q[asked], k)
                distances[asked] = library.distances(found).reshape(-1, k)
            return distances

        return library._replace(build=build, query=query, distances=np.asarray)


class NotInGroup(_Grouped):
    """Each query leaves out a group of up to ten rows. Peers ask for that many more."""

    def draw(self, X: np.ndarray, rng: np.random.Generator) -> None:
        """See ``Plain``."""
        self.size = int(rng.choice([1, 3, 10]))
        self.groups = np.arange(len(X)) // self.size
        self.chosen = rng.choice(self.groups, self.job.batch)

    def theirs(self, library: Library) -> Library:
        """See ``Plain``."""

        def query(index, Q, k):
            found = library.query(index, Q, k + self.size)
            is_left_out = self.groups[found[1]] == self.chosen[: len(Q), None]
            kept = np.argsort(is_left_out, kind="stable")[:, :k]
            return np.take_along_axis(library.distances(found), kept, 1)

        return library._replace(query=query, distances=np.asarray)


VARIATIONS = {
    "": Plain,
    "mapped": Mapped,
    "updated": Updated,
    "mask": Masked,
    "in_group": InGroup,
    "not_in_group": NotInGroup,
}
