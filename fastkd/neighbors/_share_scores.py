"""The usual scores of predicted probabilities, for every k from one pass over the neighbours.

Each needs only one number from a query's vote: the share of one class, or the squared error.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from fastkd._index.request import Answer
from fastkd._input.arrays import Array, Bools, Floats, Indices
from fastkd.neighbors._choosing_k import SearchFold
from fastkd.neighbors._scoring import column_sums
from fastkd.neighbors._targets import Classes, tally_shares

LOSSES = ("neg_log_loss", "neg_brier_score")
RANKINGS = ("roc_auc", "average_precision")
_EPSILON = np.finfo(np.float64).eps  # scikit-learn's log loss keeps shares this far from 0 and 1
_CLASSES_A_NEIGHBOR = 16  # up to here, a table of all the classes is quicker than sorting

#: ``ChoosesK._each_k``, for the values of k that are tried.
EachK: TypeAlias = Callable[[Answer, Callable[..., Array | None], Callable[..., Array]], Array]


def mean_losses(
    scoring: str,
    classes: Classes,
    actual: Array,
    weights: Floats | None,
    each_k: EachK,
    search: SearchFold,
) -> Floats:
    """The log loss or the Brier score of each k, given the test rows' labels and weights."""
    n_classes, sums = len(classes.names), []

    def add(rows: slice, answer: Answer) -> None:
        if scoring == "neg_brier_score" and n_classes > 2:
            running = partial(_running_squared_errors, classes, actual[rows])
            losses = each_k(answer, running, partial(_squared_errors, classes, actual[rows]))
        else:
            shares = _shares_for_each_k(classes, actual[rows], each_k, answer)
            is_log = scoring == "neg_log_loss"
            losses = -np.log(shares.clip(_EPSILON, 1 - _EPSILON)) if is_log else (1 - shares) ** 2
        sums.append(column_sums(losses, weights, rows))

    search(add)
    means: Floats = np.sum(sums, axis=0) / (len(actual) if weights is None else weights.sum())
    return means


def ranking_scores(
    scoring: str,
    classes: Classes,
    actual: Array,
    weights: Floats | None,
    each_k: EachK,
    search: SearchFold,
    positive: int,
    counted_ks: Indices | None,
) -> Floats:
    """The ROC AUC or the average precision of each k, for the class numbered ``positive``.

    Pass the ks as ``counted_ks`` if all votes weigh the same. Their counts then need no sorting.
    """
    parts = []

    def keep(rows: slice, answer: Answer) -> None:
        shares = _shares_for_each_k(classes, np.array([positive]), each_k, answer)
        if counted_ks is not None:
            shares = np.rint(shares * counted_ks).astype(np.min_scalar_type(counted_ks[-1]))
        parts.append(shares.T.copy())

    search(keep)
    score, is_positive = (
        _roc_auc if scoring == "roc_auc" else _average_precision,
        actual == positive,
    )
    levels = (np.concatenate(for_one_k) for for_one_k in zip(*parts))
    with np.errstate(invalid="ignore"):  # the caller refuses a score that a fold leaves undefined
        return np.array([score(*_by_level(each, is_positive, weights)) for each in levels])


def _by_level(levels: Array, is_positive: Bools, weights: Floats | None) -> Floats:
    """The weight of the negative rows at each level, from the highest, and that of the positive."""
    ranks = np.unique(levels, return_inverse=True)[1] if levels.dtype.kind == "f" else levels
    totals = np.bincount(2 * ranks.astype(np.intp) + is_positive, weights, 2 * int(ranks.max()) + 2)
    return totals.reshape(-1, 2)[::-1].T.astype(np.float64)


def _roc_auc(negative: Floats, positive: Floats) -> float:
    outranking = positive.cumsum() - positive / 2  # a tie counts half
    return float((negative * outranking).sum() / (negative.sum() * positive.sum()))


def _average_precision(negative: Floats, positive: Floats) -> float:
    found = positive > 0
    precisions = positive.cumsum()[found] / (negative + positive).cumsum()[found]
    return float(np.average(precisions, weights=positive[found])) if found.any() else 0.0


def _shares_for_each_k(classes: Classes, wanted: Array, each_k: EachK, answer: Answer) -> Array:
    """The share of the label that is ``wanted``, which is one for all queries or one for each."""
    running = partial(_running_shares, classes, wanted[:, None])
    return each_k(answer, running, partial(_shares, classes, wanted))


def _renumbered(labels: Array, n_classes: int) -> tuple[Array, int]:
    """Labels that are equal just where these are within each row, and a number above them all.

    A table with a column for each then grows with the neighbours, and not with the classes.
    """
    if n_classes <= _CLASSES_A_NEIGHBOR * labels.shape[1]:
        return labels, n_classes
    order = labels.argsort(axis=1)
    ordered = np.take_along_axis(labels, order, 1)
    ranks = (np.diff(ordered, axis=1, prepend=ordered[:, :1]) != 0).cumsum(axis=1)
    renumbered = np.empty(labels.shape, np.int32)
    np.put_along_axis(renumbered, order, ranks, 1)
    return renumbered, labels.shape[1]


def _all_shares(
    classes: Classes, wanted: Array, neighbors: Indices, weights: Floats | None
) -> tuple[Floats, tuple[Indices, Array]]:
    """Each query's shares, of which some zeros may be left out, and where its ``wanted`` one is."""
    labels, weights, divisors = classes.votes(neighbors, weights)
    both = np.column_stack([labels, np.broadcast_to(wanted, len(labels))]).astype(np.int32)
    both, n_classes = _renumbered(both, len(classes.names))
    shares = np.zeros((len(labels), n_classes))
    tally_shares(both[:, :-1].copy(), weights, divisors, None, shares)
    return shares, (np.arange(len(labels)), both[:, -1])


def _shares(classes: Classes, wanted: Array, neighbors: Indices, weights: Floats | None) -> Floats:
    shares, places = _all_shares(classes, wanted, neighbors, weights)
    return shares[places]


def _running_shares(
    classes: Classes, wanted: Array, neighbors: Indices, weights: Floats | None
) -> Floats | None:
    """With two classes these take the tally's steps, so they tie where ``predict_proba`` does."""
    labels, weights, divisors = classes.votes(neighbors, weights)
    if classes.class_sizes is not None or (weights is not None and not weights[:, 0].all()):
        return None
    is_wanted, votes = labels == wanted, 1.0 if weights is None else weights
    if classes.class_divisors is not None and len(classes.names) == 2:
        part = (votes * is_wanted).cumsum(axis=1) / classes.class_divisors[wanted]
        whole = part + (votes * ~is_wanted).cumsum(axis=1) / classes.class_divisors[1 - wanted]
    else:
        votes = votes if divisors is None else votes / divisors
        part = (votes * is_wanted).cumsum(axis=1)
        whole = np.cumsum(votes, axis=1) if np.ndim(votes) else np.arange(1, labels.shape[1] + 1)
    shares: Floats = part / whole
    return shares


def _squared_errors(
    classes: Classes, actual: Array, neighbors: Indices, weights: Floats | None
) -> Floats:
    errors, places = _all_shares(classes, actual, neighbors, weights)
    errors[places] -= 1
    sums: Floats = np.square(errors).sum(axis=1)
    return sums


def _running_squared_errors(
    classes: Classes, actual: Array, neighbors: Indices, weights: Floats | None
) -> Floats | None:
    """The sum of the squared shares, less twice the right class's share, plus 1."""
    if (right := _running_shares(classes, actual[:, None], neighbors, weights)) is None:
        return None
    labels, votes = classes.labels.take(neighbors), classes.neighbor_shares(neighbors, weights)
    if not votes[:, 0].min() > 1e-150:  # whose square would underflow
        return None
    labels, n_classes = _renumbered(labels, len(classes.names))
    totals = np.zeros(len(labels) * n_classes)
    earlier = np.empty(votes.shape)  # what each neighbour's class had before its vote
    for column, place in enumerate((labels + np.arange(0, len(totals), n_classes)[:, None]).T):
        earlier[:, column] = before = totals[place]
        totals[place] = before + votes[:, column]
    squares = (votes * (2 * earlier + votes)).cumsum(axis=1) / votes.cumsum(axis=1) ** 2
    errors: Floats = squares - 2 * right + 1
    return errors
