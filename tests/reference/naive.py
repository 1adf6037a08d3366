"""The kNN refinements written the slow, obvious way, sharing no code with fastkd."""

import numpy as np


def distances(X, query, power=2):
    """Sums of powers, accumulated in axis order, so that ties fall as they do in the library."""
    total = np.zeros(len(X))
    for column, value in zip(np.asarray(X, float).T, np.asarray(query, float), strict=True):
        total += np.abs(column - value) ** power
    return total


def smallest(values, k):
    return np.argsort(values, kind="stable")[:k]


def nearest_others(X, row, k, power=2):
    order = smallest(distances(X, X[row], power), k + 1)
    return order[order != row][:k]


def shares(labels, n_classes, weights=None):
    votes = np.bincount(labels, weights, n_classes)
    return votes / votes.sum()


def local_scatter(X, y, distance, size):
    """The between-class and within-class scatter of the ``size`` nearest rows."""
    rows = smallest(distance, size)
    radius = distance[rows[-1]]
    weights = (1 - (distance[rows] / radius) ** 3) ** 3 if radius else np.ones(len(rows))
    if not weights.any():
        weights = np.ones(len(rows))
    weights /= weights.sum()
    mean = weights @ X[rows]
    between, within = np.zeros((2, X.shape[1], X.shape[1]))
    for label in np.unique(y[rows]):
        members, mass = X[rows][y[rows] == label], weights[y[rows] == label]
        if mass.any():
            centre = mass @ members / mass.sum()
            between += mass.sum() * np.outer(centre - mean, centre - mean)
            within += (members - centre).T * mass @ (members - centre)
    return between, within


def dann_neighbors(X, y, query, k, size, epsilon=1.0, within="diagonal", n_iter=1):
    """For standardised ``X`` and ``query``."""
    offsets = X - query
    distance = np.sqrt((offsets**2).sum(axis=1))
    for _ in range(n_iter):
        B, W = local_scatter(X, y, distance, size)
        if within == "diagonal":
            inverse = np.diag(1 / np.maximum(np.diag(W), 1e-4))
        else:
            values, vectors = np.linalg.eigh(W)
            inverse = vectors / np.maximum(values, 1e-4) @ vectors.T
        form = inverse @ B @ inverse + epsilon * inverse
        distance = np.sqrt(np.maximum((offsets @ form * offsets).sum(axis=1), 0))
    return smallest(distance, k)


def mean_between_scatter(X, y, size):
    return np.mean([local_scatter(X, y, np.sqrt(distances(X, x)), size)[0] for x in X], axis=0)


def relieff(X, y, k, rows=None):
    X = np.asarray(X, float)
    span = np.ptp(X, axis=0)
    X = (X - X.min(axis=0)) / np.where(span > 0, span, 1)
    prior = np.bincount(y) / len(y)
    rows = range(len(X)) if rows is None else rows
    scores = np.zeros(X.shape[1])
    for row in rows:
        order = smallest(distances(X, X[row], power=1), len(X))
        order = order[order != row]
        for label in np.unique(y[order]):
            gap = np.abs(X[order[y[order] == label][:k]] - X[row]).mean(axis=0)
            scores += -gap if label == y[row] else gap * prior[label] / (1 - prior[y[row]])
    return scores / len(rows)


def nearest_stored(X, store, row):
    """The stored row nearest to ``row``, the earliest of equals, and its squared distance."""
    distance = distances(X[store], X[row])
    return store[distance.argmin()], distance.min()


def hart(X, y):
    store, size = [0], 0
    while size < len(store):
        size = len(store)
        for row in range(len(X)):
            nearest, distance = nearest_stored(X, store, row)
            if y[nearest] != y[row] and distance > 0:
                store.append(row)
    return store


def fcnn(X, y):
    X = np.asarray(X, float)
    classes = [np.flatnonzero(y == label) for label in np.unique(y)]
    store = sorted(rows[distances(X[rows], X[rows].mean(axis=0)).argmin()] for rows in classes)
    while True:
        enemies = {}
        for row in range(len(X)):
            nearest, distance = nearest_stored(X, store, row)
            if y[nearest] != y[row] and distance > 0:
                enemies.setdefault(nearest, []).append((distance, row))
        if not enemies:
            return store
        store += sorted(min(found)[1] for found in enemies.values())


def edit(X, y, method, k=3, keep_classes=True):
    kept = np.arange(len(X))
    while len(kept) > 1:
        points, labels = X[kept], y[kept]
        near = [nearest_others(points, row, k) for row in range(len(kept))]
        if method == "tomek":
            drop = [near[n[0]][0] == i and labels[n[0]] != labels[i] for i, n in enumerate(near)]
        else:
            drop = [np.bincount(labels[n]).argmax() != labels[i] for i, n in enumerate(near)]
        drop = np.array(drop)
        for label in np.unique(labels):
            if keep_classes and drop[labels == label].all():
                drop[labels == label] = False
        kept = kept[~drop]
        if method != "repeated" or not drop.any():
            break
    return kept


def cosines(A, B):
    lengths = np.outer(np.linalg.norm(A, axis=1), np.linalg.norm(B, axis=1))
    return np.divide(A @ B.T, lengths, out=np.zeros(lengths.shape), where=lengths > 0)


def idf(X):
    return np.log((len(X) + 1) / np.maximum((X != 0).sum(axis=0), 1))


def mutual_information(X, y):
    information = np.zeros(X.shape[1])
    for feature, column in enumerate(X.T):
        present = column > column.mean() if column.all() else column != 0
        for state in (present, ~present):
            for label in np.unique(y):
                if joint := np.mean(state & (y == label)):
                    expected = state.mean() * np.mean(y == label)
                    information[feature] += joint * np.log(joint / expected)
    return information


def most_similar_others(X, k):
    similarity = cosines(X, X)
    np.fill_diagonal(similarity, -np.inf)
    return np.argsort(-similarity, axis=1, kind="stable")[:, : min(k, len(X) - 1)]


def waknn_objective(X, y, k, candidates):
    """The rows whose class holds half the similarity of their ``k`` best ``candidates``."""
    count = 0
    for row, (similarity, others) in enumerate(zip(cosines(X, X).clip(0), candidates, strict=True)):
        best = others[smallest(-similarity[others], k)]
        own = similarity[best[y[best] == y[row]]].sum()
        count += own > 0 and own >= similarity[best].sum() / 2
    return count


def waknn_sweep(X, y, weights, k, n_candidates):
    """The weights after one step on each feature, recomputing everything for every trial."""
    weights = weights.copy()
    candidates = most_similar_others(X * weights, n_candidates)
    for feature in range(X.shape[1]):
        trials = [weights.copy() for _ in range(6)]
        for trial, factor in zip(trials, (1, 0.2, 0.8, 1.5, 2, 4), strict=True):
            trial[feature] *= factor
        weights = max(trials, key=lambda trial: waknn_objective(X * trial, y, k, candidates))
    return weights
