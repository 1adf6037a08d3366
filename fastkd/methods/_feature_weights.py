"""Where WAkNN starts: a weight for each column, from how its entries are spread."""

import numpy as np

from fastkd._input.arrays import Array, Floats
from fastkd._input.sparse import SparseRows


def uniform(rows: SparseRows, labels: Array) -> Floats:
    """Plain cosine similarity, for columns that are weighted already."""
    return np.ones(rows.shape[1])


def idf(rows: SparseRows, labels: Array) -> Floats:
    """The inverse document frequency, counting one more row so that no weight is 0."""
    n_present = np.bincount(rows.columns[rows.values != 0], minlength=rows.shape[1])
    weights: Floats = np.log((rows.shape[0] + 1) / n_present.clip(1))
    return weights


def mutual_information(rows: SparseRows, labels: Array) -> Floats:
    """What a column's being non-zero tells of the class, in nats.

    A column with no zeros would tell nothing, so there it is being above the mean.
    """
    n_rows, n_columns = rows.shape
    columns, present = rows.columns, rows.values != 0
    full = np.bincount(columns[present], minlength=n_columns) == n_rows
    if full.any():
        means = np.bincount(columns, rows.values / n_rows, n_columns)
        present &= ~full[columns] | (rows.values > means[columns])
    columns, entry_labels = columns[present], np.repeat(labels, np.diff(rows.indptr))[present]
    n_present = np.bincount(columns, minlength=n_columns)

    information = np.zeros(n_columns)
    for label, size in enumerate(np.bincount(labels)):
        inside = np.bincount(columns[entry_labels == label], minlength=n_columns)
        for joint, margin in (inside, n_present), (size - inside, n_rows - n_present):
            seen = joint > 0
            information[seen] += joint[seen] * np.log(joint[seen] * n_rows / (margin[seen] * size))
    information /= n_rows
    return information.clip(0)


STARTS = {"idf": idf, "uniform": uniform, "mutual_information": mutual_information}


def likeliest_first(rows: SparseRows) -> list[str]:
    """The names of the starts. Rarity marks a telling column only where most entries are zero."""
    mostly_zero = 2 * np.count_nonzero(rows.values) < rows.shape[0] * rows.shape[1]
    return sorted(STARTS, key=lambda name: name != ("idf" if mostly_zero else "uniform"))
