"""Fitting and classifying real arrays, which are ordered, repeat, and lie mostly inside a class."""

from importlib.util import find_spec

import numpy as np

from bench import data, peers
from bench.cases import Case, Target, Timed, mostly_equal, row
from bench.rows.learning import K, majority, with_estimator, with_tree

MILLION = 1_000_000
LIBRARIES = peers.TREES | peers.KIDDO


def searching(library, X, y, Q):
    """A peer's build and search alone. Its vote is taken afterwards, only to check the answer."""

    def search(ready):
        build, queries = ready
        return library.query(build(), queries, K)[1]

    return Timed(
        search,
        setup=lambda: (peers.builder(library, X), library.convert(Q)),
        answer=lambda rows: majority(y.astype(np.uint8).take(rows)),
    )


def against_peers(name, X, y, Q, target, peer=searching):
    rivals = {title: peer(library, X, y, Q) for title, library in LIBRARIES.items()}
    return Case(name, with_estimator("fastkd", X, y, Q), rivals, mostly_equal(0.999), target)


def against_release(name, X, y, Q, target):
    return Case(name, with_estimator("fastkd", X, y, Q), baseline=target)


def photographs():
    """The pixels of scikit-learn's two sample images, as blue, green and red."""
    from sklearn.datasets import load_sample_images

    images = load_sample_images().images
    return np.concatenate([image.reshape(-1, 3)[:, ::-1] for image in images]).copy(order="C")


@row("main job")
def main_job():
    rng = np.random.default_rng(0)
    if (skin := data.real("skin")) and find_spec("sklearn") and find_spec("PIL"):
        name = "skin, 547k pixels of two photographs"
        yield against_peers(name, skin["X"], skin["y"], photographs(), Target(8, 20))

    if cities := data.real("geonames_cities500"):
        order = rng.permutation(len(cities["y"]))
        X, y = cities["X"][order], cities["y"][order]
        axes = np.linspace(-60, 75, 1500), np.linspace(-180, 180, 3000)
        raster = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
        yield against_peers("geonames, a 1,500 x 3,000 raster", X, y, raster, Target(5, 15))
        Q = rng.choice(X, MILLION) + rng.normal(0, 0.1, (MILLION, 2))
        name = "geonames, 1M points near towns, with the peer's vote"
        yield against_peers(name, X, y, Q, Target(12, 30), with_tree)

    if shuttle := data.real("shuttle"):
        X, tested = np.split(shuttle["X"], [shuttle["n_train"]])
        Q = rng.choice(tested, MILLION) + rng.normal(0, 0.5, (MILLION, X.shape[1]))
        name = "shuttle, 1M jittered test rows"
        yield against_release(name, X, shuttle["y"][: len(X)], Q, Target(3, 6))

    X, Q = data.gaussian(MILLION, 3), data.gaussian(MILLION, 3, seed=1)
    shells = np.digitize(np.linalg.norm(X, axis=1), [1.0, 1.5, 2.0])
    yield against_release("the example's shells, 1M x 3", X, shells, Q, Target(1.5, 3))

    X, Q = data.uniform(MILLION, 3), data.uniform(MILLION, 3, seed=1)
    labels = rng.integers(4, size=MILLION)
    yield against_release("4 random labels, 1M x 3", X, labels, Q, Target(0.97, 1.3))
