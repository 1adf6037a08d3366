"""The metrics other than Euclidean, sparse rows, and precomputed distances."""

import functools

import numpy as np

from bench import data, peers
from bench.cases import Case, Figure, Timed, close, row
from bench.rows import limits
from fastkd import NearestNeighbors

K = 10
# For each dimension: rows, queries, and the queries that a peer answers when it is slow.
SIZES = {3: (100_000, 30_000, 100), 10: (50_000, 5_000, 100), 100: (20_000, 2_000, 40)}
ALL_ALGORITHMS = ("kd_tree", "ball_tree", "brute")


def metric_settings(X):
    """Each metric's name, its parameters, and scikit-learn's algorithms for it."""
    weights = np.linspace(0.5, 2, X.shape[1])
    inverse = np.linalg.inv(np.cov(X.T))
    yield "sqeuclidean", {"metric": "sqeuclidean"}, ["brute"]
    yield "manhattan", {"metric": "manhattan"}, ALL_ALGORITHMS
    yield "chebyshev", {"metric": "chebyshev"}, ALL_ALGORITHMS
    yield "minkowski p=3", {"p": 3}, ALL_ALGORITHMS
    yield "minkowski p=1.5", {"p": 1.5}, ALL_ALGORITHMS
    yield "weighted p=2", {"metric_params": {"w": weights}}, ALL_ALGORITHMS[1:]
    for metric, params in ("seuclidean", {"V": X.var(axis=0)}), ("mahalanobis", {"VI": inverse}):
        yield metric, {"metric": metric, "metric_params": params}, ALL_ALGORITHMS[1:]
    yield "cosine", {"metric": "cosine"}, ["brute"]
    yield "correlation", {"metric": "correlation"}, ["brute"]


def against_scikit_learn(name, X, Q, parameters, algorithms, peer_rows):
    """Fit and query. A slow peer answers only ``peer_rows`` queries, and its fit is not timed."""

    def theirs(algorithm):
        library = peers.estimator("sklearn.neighbors", algorithm=algorithm, **parameters)
        if algorithm == "kd_tree" and X.shape[1] <= 3:
            return peers.build_and_query(library, X, Q, K)
        return peers.query(library, lambda: peers.builder(library, X)(), Q, K, peer_rows)

    ours = peers.build_and_query(peers.estimator("fastkd", **parameters), X, Q, K)
    name = f"{name}, {data.shape(X)}, {data.count(Q.shape[0])} queries"
    return Case(name, ours, {f"scikit-learn {each}": theirs(each) for each in algorithms})


@row("metrics", floor=4, goal=10)
def metrics():
    for d, (n, n_queries, peer_rows) in SIZES.items():
        X, Q = data.gaussian(n, d), data.gaussian(n_queries, d, seed=1)
        for name, parameters, algorithms in metric_settings(X):
            # A matrix product needs a few hundred queries to reach its speed.
            rows = {"sqeuclidean": 512, "cosine": 256, "mahalanobis": peer_rows if d < 100 else 2}
            yield against_scikit_learn(
                name, X, Q, parameters, algorithms, rows.get(name, peer_rows)
            )
        X, Q = (np.floor(4 * data.uniform(len(A), d, seed=i)) for i, A in enumerate((X, Q)))
        yield against_scikit_learn(
            "hamming", X, Q, {"metric": "hamming"}, ALL_ALGORITHMS[1:], peer_rows
        )
    X, Q = ((data.uniform(n, 2, seed=n) - 0.5) * (np.pi, 2 * np.pi) for n in (100_000, 10_000))
    yield against_scikit_learn("haversine", X, Q, {"metric": "haversine"}, ALL_ALGORITHMS[1:], 20)


@row("precomputed")
def precomputed():
    """Selecting from given distances, which both sides must read. The fit only copies them."""
    for dtype in np.float64, np.float32:
        X, Q = data.uniform(4_000, 4_000, dtype), data.uniform(4_000, 4_000, dtype, seed=1)
        ours, theirs = (
            peers.estimator(module, metric="precomputed")
            for module in ("fastkd", "sklearn.neighbors")
        )
        yield Case(
            f"fit and query, 4k x 4k {dtype.__name__}",
            peers.build_and_query(ours, X, Q, K),
            {"scikit-learn": peers.build_and_query(theirs, X, Q, K)},
        )
        yield peers.Indexes(X, {"scikit-learn": theirs}, ours).case(
            f"query, 4k x 4k {dtype.__name__}", Q, K
        )


@functools.cache
def newsgroups():
    """The training and test documents of 20 Newsgroups, as tf-idf rows of length 1."""
    from scipy.sparse import load_npz
    from sklearn.feature_extraction.text import TfidfTransformer

    counts, n_train = (
        load_npz(data.path("news20_counts.npz")),
        data.real("news20_labels")["n_train"],
    )
    weighting = TfidfTransformer().fit(counts[:n_train])
    return weighting.transform(counts[:n_train]), weighting.transform(counts[n_train:])


@functools.cache
def generated_documents(n, n_words, length, skew):
    """Rows of length 1 whose words' frequencies fall as rank**-skew, and 2,000 more as queries."""
    from scipy.sparse import csr_matrix
    from sklearn.feature_extraction.text import TfidfTransformer

    rng, total = np.random.default_rng(0), n + 2_000
    odds = np.arange(1.0, n_words + 1) ** -skew
    words = rng.choice(n_words, total * length, p=odds / odds.sum())
    documents = np.repeat(np.arange(total), length)
    counts = csr_matrix((np.ones(len(words)), (documents, words)), (total, n_words))
    weighted = TfidfTransformer().fit_transform(counts)
    return weighted[:n], weighted[n:]


def sparse_case(name, load, n_queries, metric, peer_rows):
    """Fit and query. The peers answer ``peer_rows`` queries, and their preparation is not timed."""

    def ours(documents):
        return NearestNeighbors(metric=metric).fit(documents[0]).kneighbors(documents[1], K)

    def fitted():
        from sklearn.neighbors import NearestNeighbors

        return NearestNeighbors(metric=metric).fit(load()[0]), load()[1][:peer_rows]

    def top_products(dtype):
        def operands():
            from sparse_dot_topn import sp_matmul_topn

            X, Q = load()
            return sp_matmul_topn, Q[:peer_rows].astype(dtype), X.T.tocsr().astype(dtype)

        def distances(products):
            gaps = np.ones((peer_rows, K))
            for gap, found in zip(
                gaps, np.split(products.data, products.indptr[1:-1]), strict=True
            ):
                gap[: len(found)] = np.maximum(1 - found, 0)
            return gaps if metric == "cosine" else np.sqrt(2 * gaps)

        return Timed(lambda r: r[0](r[1], r[2], K, sort=True), operands, distances, share)

    share = peer_rows / n_queries
    contenders = {
        "scikit-learn": Timed(lambda r: r[0].kneighbors(r[1], K)[0], fitted, share=share),
        "sparse-dot-topn float64": top_products(np.float64),
        "sparse-dot-topn float32": top_products(np.float32),
    }
    return Case(f"{name}, {metric}", Timed(ours, load, lambda found: found[0]), contenders, close)


@row("text", floor=3, goal=8)
def text():
    if data.path("news20_counts.npz") and data.path("news20_labels.npz"):
        for metric in ("cosine", "euclidean"):
            yield sparse_case("news20 tf-idf, 7.5k queries", newsgroups, 7_528, metric, 1_000)
    documents = functools.partial(generated_documents, 100_000, 50_000, 40, 1.0)
    yield sparse_case("100k generated documents, 2k queries", documents, 2_000, "cosine", 100)


def model_bytes_a_byte(n, d, dtype, parameters):
    """What a model keeps, with the filters that a batch of queries builds, over its data's size."""
    X = data.uniform(n, d, dtype)
    model = NearestNeighbors(**dict(parameters))
    model.fit(X[:3000]).kneighbors(X[:300])  # loads the code
    return limits.footprint(lambda: model.fit(X).kneighbors(X[:300]))[1] / X.nbytes


def sparse_latency(metric, scale=1.0, **options):
    X = generated_documents(100_000, 50_000, 40, 1.0)[0] * scale
    model = NearestNeighbors(metric=metric).fit(X)
    return limits.latency(lambda: model.kneighbors(X, **options), delays=(0.02, 0.3))


def precomputed_latency():
    X = data.uniform(8_000, 8_000)
    model = NearestNeighbors(n_neighbors=2_000, metric="precomputed").fit(X)
    return limits.latency(lambda: model.kneighbors(X), delays=(0.02, 0.3))


@row("metric limits")
def metric_limits():
    searches = {
        "a sparse search": lambda: sparse_latency("cosine"),
        "a sparse search, k=500, scale 1e-170": lambda: sparse_latency(
            "l2", 1e-170, n_neighbors=500
        ),
        "a precomputed search": precomputed_latency,
    }
    for name, measure in searches.items():
        yield Figure(f"Ctrl-C in {name}", measure, "ms", 200)
    for name, n, d, dtype in (
        [
            ("cosine", 1_000_000, 3, "float64"),
            ("mahalanobis", 100_000, 64, "float64"),
            ("cosine", 100_000, 64, "float32"),
            ("standardize", 100_000, 64, "float32"),
        ]
        if limits.STATUS.exists()
        else []
    ):
        parameters = (("standardize", True) if name == "standardize" else ("metric", name),)
        measure = functools.partial(
            limits.in_new_process, model_bytes_a_byte, n, d, dtype, parameters
        )
        yield Figure(f"{name}, {data.count(n)} x {d} {dtype}", measure, "times its points", 2.5)
