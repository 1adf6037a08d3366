"""What the transformers that learn from labels share."""

from typing import Any

from fastkd._input.arrays import Points
from fastkd._input.columns import Columns
from fastkd._input.table import Table
from fastkd._input.targets import as_labels, encode_labels
from fastkd.neighbors._roles import Transformer
from fastkd.neighbors._targets import Classes


class SupervisedTransformer(Transformer):
    """A transformer that looks for what separates the classes of dense rows."""

    def _read_training(self, X: Any, y: Any) -> tuple[Columns, Points, Classes]:
        table = Table(X).require_rows()
        columns, points = Columns.of(table), table.read_finite(to_index=True)
        classes = Classes(*encode_labels(as_labels(y, len(points))))
        if len(classes.names) < 2:
            name = type(self).__name__
            raise ValueError(f"{name} looks for what separates classes, but y has only one class")
        return columns, points, classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
