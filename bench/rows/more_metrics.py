"""The metrics with engines of their own: on bits, by formula, and with missing values."""

import functools

import numpy as np

from bench import data
from bench.cases import Case, Figure, Timed, row
from bench.rows import limits
from bench.rows.metrics import SIZES, K, against_scikit_learn, generated_documents
from fastkd import KNNImputer, NearestNeighbors

N_QUERIES, PEER_QUERIES = 2_000, 100


def packed_bits(n_rows, n_bits, halvings):
    """Rows and queries in which a bit is set with a chance of 2**-halvings."""
    shape = (halvings, n_rows + N_QUERIES, n_bits // 8)
    both = np.bitwise_and.reduce(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
    return both[:n_rows], both[n_rows:]


def search(metric, rows, **parameters):
    return NearestNeighbors(metric=metric, **parameters).fit(rows[0]).kneighbors(rows[1], K)[0]


def faiss_binary(load):
    """Only the search is timed, and only of some queries."""

    def built():
        import faiss

        X, Q = load()
        index = faiss.IndexBinaryFlat(8 * X.shape[1])
        index.add(X)
        return index, Q[: 2 * PEER_QUERIES]

    def distances(ready):
        return ready[0].search(ready[1], K)[0] / ready[0].d

    return Timed(distances, built, share=2 * PEER_QUERIES / N_QUERIES)


def rdkit_tanimoto(load, n_queries=10):
    def fingerprints():
        from rdkit import DataStructs

        X, Q = load()
        convert = DataStructs.CreateFromBinaryText
        rows, queries = ([convert(each.tobytes()) for each in A] for A in (X, Q[:n_queries]))
        return DataStructs.BulkTanimotoSimilarity, rows, queries

    def distances(ready):
        measure, rows, queries = ready
        return [np.sort(np.partition(1 - np.array(measure(q, rows)), K)[:K]) for q in queries]

    return Timed(distances, fingerprints, share=n_queries / N_QUERIES)


@row("bits", floor=1.5, goal=4)
def bits():
    sizes = [
        (10_000, 256, 1),
        (100_000, 256, 1),
        (100_000, 1024, 1),
        (50_000, 2048, 1),
        (50_000, 2048, 5),
    ]
    for n_rows, n_bits, halvings in sizes:
        load = functools.partial(packed_bits, n_rows, n_bits, halvings)
        for metric, peer in (
            ("hamming", {"faiss-cpu": faiss_binary(load)}),
            ("jaccard", {"rdkit": rdkit_tanimoto(load)}),
        ):
            ours = Timed(functools.partial(search, metric, metric_params={"packed": True}), load)
            name = f"{metric}, {data.count(n_rows)} x {n_bits} bits, {2**-halvings:.0%} set"
            yield Case(name, ours, peer)


def with_gaps(points, seed=2):
    return np.where(data.uniform(*points.shape, seed=seed) < 0.1, np.nan, points)


def customers(n_rows):
    """Rows and queries of six numbers and six categories, which the peer needs as objects."""
    import pandas as pd

    rng, total = np.random.default_rng(0), n_rows + N_QUERIES
    numbers = {f"number {i}": rng.random(total) for i in range(6)}
    words = {
        f"word {n}": pd.Series(rng.integers(n, size=total).astype(str), dtype=object)
        for n in (2, 3, 5, 8, 20, 100)
    }
    both = pd.DataFrame(numbers | words)
    both.iloc[:2, :6] = [[0] * 6, [1] * 6]  # the peer takes its ranges from the queries too
    return both[:n_rows], both[n_rows:]


def gower_package(rows):
    import gower

    distances = gower.gower_matrix(rows[1][:PEER_QUERIES], rows[0])
    return np.sort(np.partition(distances, K)[:, :K])


def sparse_manhattan():
    def theirs(rows):
        from sklearn.neighbors import NearestNeighbors

        return (
            NearestNeighbors(metric="manhattan")
            .fit(rows[0])
            .kneighbors(rows[1][:PEER_QUERIES], K)[0]
        )

    load = functools.partial(generated_documents, 20_000, 20_000, 40, 1.0)
    peer = {"scikit-learn": Timed(theirs, load, share=PEER_QUERIES / N_QUERIES)}
    return Case(
        "manhattan, 20k sparse documents", Timed(functools.partial(search, "manhattan"), load), peer
    )


@row("more metrics", floor=4, goal=20)
def more_metrics():
    trees = ["ball_tree", "brute"]
    for d, (n, n_queries, peer_rows) in SIZES.items():
        X, Q = data.uniform(n, d), data.uniform(n_queries // 2, d, seed=1)
        for metric in "canberra", "braycurtis":
            # Bray-Curtis is no true metric, so a ball tree may miss neighbours under it.
            algorithms = trees if metric == "canberra" else ["brute"]
            yield against_scikit_learn(metric, X, Q, {"metric": metric}, algorithms, peer_rows)
        for p in 0.5, 0.3:
            yield against_scikit_learn(f"p={p}", X, Q, {"p": p}, ["brute"], 10)
        weighted = {"metric": "hamming", "metric_params": {"w": np.linspace(0.5, 2, d)}}
        levels = np.floor(4 * X), np.floor(4 * Q)
        yield against_scikit_learn("weighted hamming", *levels, weighted, ["brute"], peer_rows)
        gappy = with_gaps(X), with_gaps(Q, 3)
        gappy[1][:, 0] = Q[:, 0]  # a query with no value at all has no neighbours to compare
        yield against_scikit_learn(
            "nan_euclidean", *gappy, {"metric": "nan_euclidean"}, ["brute"], 200
        )
    X, Q = (data.uniform(n, 100, seed=n) < 0.3 for n in (20_000, N_QUERIES))
    for metric in "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule":
        yield against_scikit_learn(metric, X, Q, {"metric": metric}, ["brute"], 20)
    yield sparse_manhattan()
    load = functools.partial(customers, 20_000)
    peer = {"gower": Timed(gower_package, load, share=PEER_QUERIES / N_QUERIES)}
    yield Case("gower, a frame of 20k x 12", Timed(functools.partial(search, "gower"), load), peer)


@row("imputing", floor=4, goal=20)
def imputing():
    def theirs(X):
        from sklearn.impute import KNNImputer

        return KNNImputer().fit(X).transform(X[:500])

    for n, d in (20_000, 5), (10_000, 20), (5_000, 100):
        X = with_gaps(data.gaussian(n, d))
        yield Case(
            f"fit and transform {data.shape(X)}, a tenth missing",
            lambda X=X: KNNImputer().fit_transform(X),
            {"scikit-learn": Timed(functools.partial(theirs, X), share=500 / n)},
        )


def bytes_a_byte(metric, packed):
    """What a model of 200,000 wide rows keeps, over its input's size."""
    X = packed_bits(200_000, 1024, 1)[0] if packed else data.uniform(200_000, 128, np.float32)
    model = NearestNeighbors(metric=metric, metric_params={"packed": True} if packed else None)
    model.fit(X[:3000]).kneighbors(X[:3])  # loads the code
    return limits.footprint(lambda: model.fit(X).kneighbors(X[:3]))[1] / X.nbytes


def search_latency(X, **parameters):
    model = NearestNeighbors(**parameters).fit(X)
    return limits.latency(lambda: model.kneighbors(X), delays=(0.02, 0.3))


@row("more metric limits")
def more_metric_limits():
    searches = {
        "bits": lambda: search_latency(
            packed_bits(100_000, 1024, 1)[0], metric="jaccard", metric_params={"packed": True}
        ),
        "p=0.3": lambda: search_latency(data.uniform(20_000, 100), p=0.3),
        "canberra, with boxes": lambda: search_latency(
            data.uniform(200_000, 10), metric="canberra"
        ),
    }
    for name, measure in searches.items():
        yield Figure(f"Ctrl-C in a search: {name}", measure, "ms", 200)
    for metric, packed in [("jaccard", True), ("gower", False)] if limits.STATUS.exists() else []:
        measure = functools.partial(limits.in_new_process, bytes_a_byte, metric, packed)
        yield Figure(f"{metric}, 200k wide rows", measure, "times its input", 2)
