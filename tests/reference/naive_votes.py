"""Voting one query at a time, in exact fractions, on the oracle's neighbours."""

import math
from fractions import Fraction

import numpy as np


def vote_weights(distances, weights):
    """Each neighbour's weight under ``weights``, by the definition."""
    if callable(weights):
        return [Fraction(w) for w in weights(distances[None])[0].tolist()]
    if weights == "uniform":
        return [Fraction(1)] * len(distances)
    if 0 in distances:
        return [Fraction(int(d == 0)) for d in distances]
    return [1 / Fraction(d) ** (1 if weights == "distance" else 2) for d in distances.tolist()]


def class_scores(y, rows, distances, weights, sample_weight=None, class_weight=None, class_k=None):
    """The score of each class in ``np.unique(y)`` from one query's neighbours, summing to 1."""
    classes = np.unique(y).tolist()
    own = np.ones(len(y)) if sample_weight is None else sample_weight
    if class_weight == "balanced":
        class_weight = {c: 1 / Fraction(own[y == c].sum() or 1) for c in classes}
    votes = [
        weight * Fraction(own[row]) * Fraction((class_weight or {}).get(y[row], 1))
        for row, weight in zip(rows, vote_weights(distances, weights), strict=True)
    ]
    sizes = {c: int(np.count_nonzero(own[y == c])) for c in classes}
    scores = []
    for c in classes:
        n = len(rows)
        if class_k == "proportional":
            n = math.ceil(Fraction(n * sizes[c], max(sizes.values())))
        mine = sum(vote for vote, row in zip(votes[:n], rows, strict=False) if y[row] == c)
        scores.append(mine / sum(votes[:n]) if mine else Fraction(0))
    return [score / sum(scores) for score in scores]


def mean(y, rows, distances, weights, sample_weight=None):
    """The weighted mean of one query's neighbours' targets."""
    votes = np.array(vote_weights(distances, weights), dtype=float)
    if sample_weight is not None:
        votes *= sample_weight[rows]
    return np.average(y[rows], axis=0, weights=votes)
