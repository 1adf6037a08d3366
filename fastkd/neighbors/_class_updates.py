"""A classifier's targets after rows come or go, as ``Classes.weighted`` would make them anew."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastkd._input.arrays import Array, Floats, Indices
from fastkd._input.targets import encode_labels, encode_outputs, require_comparable
from fastkd.neighbors._growing import Change
from fastkd.neighbors._targets import Classes, label_dtype, listed_class_weights

# Scaled weights are below 2. If each is a multiple of 2**-21, the sum of up to 2**31 of them fits
# in the 53 bits of a float64, and so is exact.
_WEIGHT_STEPS = 2.0**21

#: Sorted names, and each row's position among them.
Labelled = tuple[Array, Array]


class Rule(NamedTuple):
    """The parameters that shape one output's votes, and the scale of the sample weights."""

    class_weight: Any
    class_k: str
    #: Whether anything else needs the classes' totals.
    wants_totals: bool
    weight_exponent: int | None


class Counts(NamedTuple):
    """Each class's total weight and number of voting rows, among the live rows."""

    totals: Floats
    sizes: Indices
    #: Whether no sum can have been rounded, as with whole numbers for weights.
    are_exact: bool = True

    def with_rows(self, labels: Array, weights: Floats | None, sign: int = 1) -> "Counts":
        """These counts with more rows, or fewer. Sums take one row at a time, as a fit's do."""
        totals, sizes = self.totals.copy(), self.sizes.copy()
        np.add.at(totals, labels, float(sign) if weights is None else sign * weights)
        np.add.at(sizes, labels if weights is None else labels[weights > 0], sign)
        is_coarse = weights is None or not (weights * _WEIGHT_STEPS % 1).any()
        return Counts(totals, sizes, self.are_exact and is_coarse)


def more_labels(
    y: Any, n_rows: int, classes: Any, n_outputs: int
) -> Iterator[tuple[str, list[Labelled]]]:
    """What ``y`` and ``classes`` add to each output, with the argument's name for messages."""
    if n_rows:
        yield "y", encode_outputs(y, n_rows)
    if classes is not None:
        listed = [np.asarray(names) for names in (classes if n_outputs > 1 else [classes])]
        if any(names.ndim != 1 or not len(names) for names in listed):
            raise ValueError("classes must list some labels, or do so for each of several outputs")
        yield "classes", [(encode_labels(names)[0], np.zeros(0, np.int32)) for names in listed]


def with_labels(old: Labelled, new: Labelled, change: Change, output: int) -> Labelled:
    """The names and labels of the old rows and the new ones together."""
    (old_names, old_labels), (names, labels) = old, new
    require_comparable(names, old_names[0])
    all_names = old_names
    known, names = in_one_dtype([old_names, names])
    places = known.searchsorted(names)
    if (is_new := known.take(places, mode="clip") != names).any():
        if places[is_new][0] == len(known):
            all_names = change.spare.appended(("classes", output), known, names[is_new])
            places = all_names.searchsorted(names)
        else:  # a new class sorts before an old one
            all_names = np.insert(known, places[is_new], names[is_new])
            places = all_names.searchsorted(names)
            old_places = np.delete(np.arange(len(all_names)), places[is_new])
            old_labels = old_places.astype(label_dtype(len(all_names))).take(old_labels)
    new_labels: Array = places.astype(label_dtype(len(all_names))).take(labels)
    return all_names, change.spare.appended(("labels", output), old_labels, new_labels)


def in_one_dtype(names: Sequence[Array]) -> Sequence[Array]:
    """Arrays of labels, in a dtype that holds all of them exactly."""
    if all(each.dtype == names[0].dtype for each in names):
        return names
    common = np.result_type(*names)
    if common.kind != "f":
        return [each.astype(common, copy=False) for each in names]
    # NumPy promotes some integers to floats, which round the largest.
    for dtype in (names[0].dtype, common):
        with np.errstate(invalid="ignore", over="ignore"):
            converted = [each.astype(dtype, copy=False) for each in names]
        if all(new.tolist() == old.tolist() for new, old in zip(converted, names)):
            return converted
    return [each.astype(object) for each in names]


def updated(
    old: Classes, names: Array, labels: Array, rule: Rule, change: Change, output: int
) -> tuple[Classes, Counts | None]:
    """The classes that have these ``names`` and ``labels``, and their counts if those matter."""
    weights, added, spare = change.weights, change.added, change.spare
    old_rule, counts = spare.take(("counts", output), old) or (None, None)
    listed = None
    if rule != old_rule or names is not old.names:
        classes = Classes.weighted(names, labels, weights, rule.class_weight, rule.class_k)
        counts = None
    elif isinstance(rule.class_weight, Mapping):
        assert old.row_weights is not None
        listed = spare.take(("listed", output), old)
        listed = listed_class_weights(names, rule.class_weight) if listed is None else listed
        more = listed.take(labels[added])
        more *= 1 if weights is None else weights[added]
        row_weights = spare.appended(("row_weights", output), old.row_weights, more)
        classes = old._replace(labels=labels, row_weights=row_weights)
    else:
        classes = old._replace(labels=labels, row_weights=weights)

    is_balanced, has_quotas = classes.class_divisors is not None, classes.class_sizes is not None
    if is_balanced or has_quotas or rule.wants_totals:
        # Subtracting from a rounded sum would not give the total of a new fit.
        is_rounded = counts and not counts.are_exact and (is_balanced or rule.wants_totals)
        if is_rounded and len(change.removed):
            counts = None
        counts = _counted(counts, len(names), labels, change)
        classes = classes._replace(
            class_divisors=np.where(counts.totals > 0, counts.totals, 1.0) if is_balanced else None,
            class_sizes=counts.sizes if has_quotas else None,
        )
    spare.leave(("counts", output), classes, (rule, counts))
    spare.leave(("listed", output), classes, listed)
    return classes, counts


def _counted(before: Counts | None, n_classes: int, labels: Array, change: Change) -> Counts:
    def of(rows: Indices | slice) -> tuple[Array, Floats | None]:
        return labels[rows], None if change.weights is None else change.weights[rows]

    if before is None:
        nothing = Counts(np.zeros(n_classes), np.zeros(n_classes, np.intp))
        return nothing.with_rows(*of(change.forest.ids()))
    return before.with_rows(*of(change.added)).with_rows(*of(change.removed), -1)
