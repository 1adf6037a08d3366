"""Filtered searches, beside building on the visible rows, searching with no filter, and faiss."""

from functools import partial

import numpy as np

import fastkd
from bench import data
from bench.cases import Case, Timed, row

N_ROWS, N_QUERIES, K = 1_000_000, 20_000, 10


def distances(tree, queries, **filters):
    return tree.query(queries, K, **filters)[0]


def rebuilding(X, mask, queries):
    return distances(fastkd.KDTree(X[~mask]), queries)


@row("masks", floor=1, goal=3)
def masks():
    X, queries = data.uniform(N_ROWS, 3), data.uniform(N_QUERIES, 3, seed=1)
    tree, chance = fastkd.KDTree(X), data.uniform(N_ROWS, 1, seed=2)[:, 0]
    for name, mask in [
        ("a half-space", X[:, 0] < 0.5),
        ("a random 90%", chance < 0.9),
        ("a random 99.9%", chance < 0.999),
        ("all but a corner of 0.1%", X.max(axis=1) > 0.1),
    ]:
        yield Case(
            f"{data.shape(X)}, hiding {name}",
            partial(distances, tree, queries, mask=mask),
            {"fastkd built on the visible rows": partial(rebuilding, X, mask, queries)},
        )


@row("groups", floor=0.3, goal=0.8)
def groups():
    X, queries = data.uniform(N_ROWS, 3), data.uniform(N_QUERIES, 3, seed=1)
    rng = np.random.default_rng(0)
    for n_groups in 10, 10_000:
        centres = fastkd.KDTree(data.uniform(n_groups, 3, seed=2))
        for layout, labels_of in [
            ("scattered", lambda points, n=n_groups: rng.integers(n, size=len(points))),
            ("clustered", lambda points, centres=centres: centres.query(points)[1]),
        ]:
            tree, chosen = fastkd.KDTree(X, groups=labels_of(X)), labels_of(queries)
            for keyword in "in_group", "not_in_group":
                yield Case(
                    f"{keyword}, {n_groups:,} {layout} groups in {data.shape(X)}",
                    partial(distances, tree, queries, **{keyword: chosen}),
                    {"fastkd with no filter": partial(distances, tree, queries)},
                    lambda ours, unfiltered: bool((ours >= unfiltered).all()),
                )


def faiss_selecting(X, visible, queries):
    def setup():
        import faiss

        index = faiss.IndexFlatL2(X.shape[1])
        index.add(X)
        return faiss, index

    def run(built):
        faiss, index = built
        bits = np.packbits(visible, bitorder="little")
        selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
        return index.search(queries, K, params=faiss.SearchParameters(sel=selector))[0]

    return Timed(run, setup, np.sqrt)


@row("masked embeddings", floor=2, goal=5)
def masked_embeddings():
    if not (glosses := data.real("glosses")):
        return
    vectors = glosses["X"].astype(np.float32)
    X, queries = vectors[1000:], vectors[:1000]
    model = fastkd.NearestNeighbors(n_neighbors=K).fit(X)
    for share in 0.1, 0.9:
        mask = data.uniform(len(X), 1)[:, 0] < share
        yield Case(
            f"glosses, {data.shape(X)}, hiding a random {share:.0%}",
            lambda mask=mask: model.kneighbors(queries, mask=mask)[0],
            {"faiss-cpu with an IDSelector": faiss_selecting(X, ~mask, queries)},
        )
