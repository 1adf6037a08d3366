"""Wide rows: embeddings, the data that defeats a grid of bytes, and the memory of each type."""

from functools import partial

import numpy as np

import fastkd
from bench import data
from bench.cases import Case, Figure, Target, Timed, row
from bench.peers import OUR_ESTIMATOR, SCANS, Library, build_and_query, builder, estimator, query
from bench.rows import limits

_PEER_ROWS = 1024  # enough queries for a matrix product to reach its full speed


def _flat_index(faiss, X, metric):
    index = faiss.IndexFlat(X.shape[1], getattr(faiss, metric))
    index.add(X)
    return index


def _unit(points):
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _faiss(metric, distances, convert=lambda points: points):
    """Rows and queries are converted beforehand, so faiss does not pay for normalising them."""
    search = SCANS["faiss-cpu"].query
    return Library("faiss", partial(_flat_index, metric=metric), search, distances, convert)


_FAISS = {
    "cosine": _faiss("METRIC_INNER_PRODUCT", lambda found: 1 - found[0], _unit),
    "inner_product": _faiss("METRIC_INNER_PRODUCT", lambda found: -found[0]),
    "manhattan": _faiss("METRIC_L1", lambda found: found[0]),
}


def _peers(metric):
    if metric == "euclidean":
        return SCANS
    peers = {"faiss-cpu": _FAISS[metric]}
    if metric != "inner_product":
        peers["scikit-learn brute"] = estimator(
            "sklearn.neighbors", metric=metric, algorithm="brute"
        )
    return peers


def _nearest(name, X, Q, k, metric, target=None):
    """We fit and answer every query. The peers' fits are a mere copy, and are not timed."""
    peers = {
        peer: query(library, lambda library=library: builder(library, X)(), Q, k, _PEER_ROWS)
        for peer, library in _peers(metric).items()
    }
    return Case(
        name, build_and_query(estimator("fastkd", metric=metric), X, Q, k), peers, target=target
    )


@row("embeddings", floor=4, goal=8)
def embeddings():
    if not (glosses := data.real("glosses")):
        return
    rows = glosses["X"].astype(np.float32)
    X, Q = np.split(rows, [50_000])
    yield _nearest("glosses, cosine, k = 10", X, Q, 10, "cosine")
    yield _nearest("glosses, cosine, k = 100", X, Q, 100, "cosine", Target(3, 6))
    # Each row finds itself too, which the peers cannot leave out.
    part = rows[:25_000]
    yield _nearest("the 15-neighbour graph of 25k glosses", part, part, 16, "cosine", Target(4, 10))
    lengths = np.random.default_rng(0).lognormal(0, 0.25, (len(X), 1)).astype(np.float32)
    name = "glosses of uneven lengths, inner product, k = 10"
    yield _nearest(name, X * lengths, Q, 10, "inner_product", Target(3, 8))


def _a_tenth_within(X, Q):
    radius = float(np.quantile(1 - _unit(Q[:100]) @ _unit(X).T, 0.1))

    def estimator_of(module):
        library = estimator(module, metric="cosine")
        return Timed(
            lambda fit: fit().radius_neighbors(Q, radius),
            lambda: builder(library, X),
            lambda found: np.array([len(rows) for rows in found[1]]),
        )

    faiss = Timed(
        lambda ready: ready[0].range_search(ready[1], 1 - radius),
        lambda: (builder(_FAISS["cosine"], X)(), _unit(Q)),
        lambda found: np.diff(found[0].astype(np.intp)),
    )
    return Case(
        f"a cosine radius that holds a tenth of {data.shape(X)}",
        estimator_of("fastkd"),
        {"faiss-cpu": faiss, "scikit-learn brute": estimator_of("sklearn.neighbors")},
        check=lambda ours, theirs: np.abs(ours - theirs).max() <= 2,  # float32 blurs the edge
    )


@row("hard scans", floor=1, goal=2)
def hard_scans():
    def gaussian(n, d, n_queries):
        return np.split(data.gaussian(n + n_queries, d, np.float32), [n])

    yield _nearest("400 x 50k, cosine", *gaussian(400, 50_000, 400), 5, "cosine")
    yield _a_tenth_within(*gaussian(5000, 384, 1000))
    tails = np.random.default_rng(0).standard_cauchy((20_500, 64)).astype(np.float32)
    yield _nearest("Cauchy 20k x 64, manhattan", *np.split(tails, [20_000]), 10, "manhattan")
    X, Q = gaussian(20_000, 64, 1000)
    for shift in 6, 300:
        yield _nearest(f"20k x 64, queries shifted by {shift}", X, Q + shift, 10, "euclidean")
    X, Q = gaussian(300, 500, 300)
    peers = {peer: build_and_query(library, X, Q, 5) for peer, library in SCANS.items()}
    yield Case("300 x 500, k = 5", build_and_query(OUR_ESTIMATOR, X, Q, 5), peers)


def bytes_a_byte(dtype, metric):
    """What a model keeps, with the screen that a batch of queries builds, over its input's size."""
    X = np.random.default_rng(0).integers(0, 127, (200_000, 384), np.int8).astype(dtype)
    model = fastkd.NearestNeighbors(metric=metric)
    model.fit(X[:3000]).kneighbors(X[:100])  # loads the code
    return limits.footprint(lambda: model.fit(X).kneighbors(X[:100]))[1] / X.nbytes


@row("wide memory")
def wide_memory():
    for dtype in ("int8", "uint8", "float16", "float32") if limits.STATUS.exists() else ():
        for metric in "cosine", "inner_product", "euclidean":
            measure = partial(limits.in_new_process, bytes_a_byte, dtype, metric)
            yield Figure(f"{metric}, 200k x 384 {dtype}", measure, "times its input", 2)
