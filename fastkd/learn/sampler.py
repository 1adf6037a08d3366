"""What the samplers share: they choose training rows, and hand them back as they came."""

from typing import Any, Self

from fastkd._input.arrays import Indices
from fastkd.learn.base import Estimator, atomic
from fastkd.learn.targets import Codes, as_labels, encode_labels
from fastkd.learn.validation import Table, take_rows


class Sampler(Estimator):
    """A step of an imbalanced-learn ``Pipeline`` that keeps some of the rows."""

    sample_indices_: Indices

    def _select(self, X: Table, codes: Codes, n_classes: int) -> Indices:
        """The numbers of the rows to keep."""
        raise NotImplementedError

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Choose the rows, and list them in ``sample_indices_``."""
        self._fit(X, y)
        return self

    @atomic
    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The chosen rows of ``X`` and ``y``. Frames, series and dtypes stay what they were."""
        table, labels = self._fit(X, y)
        is_labelled = hasattr(y, "shape") and (hasattr(y, "name") or hasattr(y, "columns"))
        kept = self.sample_indices_
        return take_rows(table, kept), take_rows(y if is_labelled else labels, kept)

    def _fit(self, X: Any, y: Any) -> tuple[Table, Any]:
        table = self._learn_features(X)
        labels = as_labels(y, table.shape[0])
        classes, codes = encode_labels(labels)
        self.sample_indices_ = self._select(table, codes, len(classes))
        return table, labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
