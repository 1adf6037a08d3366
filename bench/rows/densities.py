"""Outlier factors and kernel densities, beside scikit-learn's, with ``fit`` included."""

from importlib import import_module

import numpy as np

from bench import data
from bench.cases import Case, Timed, row

PEER_QUERIES = 200


def towns(count):
    """So many of the world's towns in radians, or None."""
    cities = data.real("geonames_cities500")
    return cities and np.radians(np.random.default_rng(0).permutation(cities["X"])[:count])


def factors_agree(ours, theirs):
    """Where neighbours tie, the libraries may choose different ones."""
    return np.isclose(ours, theirs, rtol=1e-4).mean() > 0.99


def outliers(name, X, **parameters):
    def fit(module):
        return Timed(
            lambda estimator: estimator(**parameters).fit(X).negative_outlier_factor_,
            setup=lambda: import_module(module).LocalOutlierFactor,
        )

    peers = {"scikit-learn": fit("sklearn.neighbors")}
    return Case(f"{name}, {data.shape(X)}", fit("fastkd"), peers, factors_agree)


@row("outliers", floor=8, goal=30)
def outlier_factors():
    yield outliers("uniform", data.uniform(200_000, 3))
    yield outliers("Gaussian", data.gaussian(20_000, 8))
    if (X := towns(100_000)) is not None:
        yield outliers("geonames", X)
        yield outliers("geonames, haversine", X[:20_000], metric="haversine")


def density(name, X, n_queries, **parameters):
    queries = X[:n_queries] + 0.001

    def score(module, count):
        # Scaling the peer's time up would multiply its `fit` too, so only ours includes that.
        estimator = lambda: import_module(module).KernelDensity(**parameters)  # noqa: E731
        if count == n_queries:
            return Timed(lambda model: model.fit(X).score_samples(queries), setup=estimator)
        return Timed(
            lambda model: model.score_samples(queries[:count]),
            setup=lambda: estimator().fit(X),
            share=count / n_queries,
        )

    def agree(ours, theirs):
        return np.allclose(ours, theirs, rtol=0, atol=1e-6 + 2 * parameters.get("rtol", 0))

    peers = {"scikit-learn": score("sklearn.neighbors", PEER_QUERIES)}
    name = f"{name}, {data.shape(X)}, {data.count(n_queries)} queries"
    return Case(name, score("fastkd", n_queries), peers, agree)


@row("density", floor=4, goal=20)
def densities():
    X = data.gaussian(50_000, 3)
    yield density("Gaussian kernel, Scott's rule", X, 2000, bandwidth="scott")
    yield density("the same within 0.01%", X, 2000, bandwidth="scott", rtol=1e-4)
    yield density("narrow Gaussian kernel", X, 20_000, bandwidth=0.03)
    for kernel in "tophat", "epanechnikov", "linear", "cosine":
        yield density(f"{kernel} kernel", X, 20_000, bandwidth=0.4, kernel=kernel)
    yield density("exponential kernel", X, 2000, bandwidth=0.2, kernel="exponential")
    for p, kernel in (3, "gaussian"), (2.5, "gaussian"), (3, "tophat"):
        metric = {"metric": "minkowski", "metric_params": {"p": p}}
        yield density(f"{kernel} kernel, p = {p}", X, 1000, bandwidth=0.2, kernel=kernel, **metric)
    yield density("Gaussian kernel", data.gaussian(10_000, 32), 2000, bandwidth=2)
    if (X := towns(100_000)) is not None:
        yield density("geonames, haversine", X, 5000, bandwidth=0.01, metric="haversine")
