"""Everything that ``fit`` learned, as one immutable value."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastkd._index.filters import NamedGroups
from fastkd._input.arrays import Indices
from fastkd._input.columns import Columns
from fastkd.neighbors._growing import SampleWeights, Spare
from fastkd.neighbors._targets import Classes, Responses


class Fitted(NamedTuple):
    """A call reads this once, so a refit in another thread cannot give it parts of two models."""

    columns: Columns
    #: By name. What ends in an underscore is also an attribute of the estimator.
    learned: Mapping[str, Any]
    #: An ``Index``, unless the estimator keeps no rows or keeps them on a cluster.
    index: Any = None
    #: A classifier's targets, an entry for each output.
    classes: tuple[Classes, ...] = ()
    #: A regressor's targets.
    responses: Responses | None = None
    #: The ``Vote`` that ``predict`` takes, and whatever else a class needs. ``Estimator._derive``
    #: makes these two from the other fields, so they are never stored.
    vote: Any = None
    derived: Any = None
    #: The ``groups`` that ``fit`` was given.
    groups: NamedGroups | None = None
    #: Its ``sample_weight``, with the scale that an update needs to add more.
    weights: SampleWeights | None = None
    #: Room for the next update, which is never stored.
    spare: Spare | None = None

    def learning(self, **learned: Any) -> "Fitted":
        """This state, with more in ``learned``."""
        return self._replace(learned={**self.learned, **learned})

    def attributes(self) -> dict[str, Any]:
        """The estimator's public attributes."""
        public = {name: value for name, value in self.learned.items() if name.endswith("_")}
        public["n_features_in_"] = self.columns.n_columns
        if self.columns.names is not None:
            public["feature_names_in_"] = self.columns.names
        return public

    def state(self) -> dict[str, Any]:
        """Plain values and arrays, from which ``from_state`` makes an equal one."""
        state = {
            "columns": self.columns._asdict(),
            "learned": dict(self.learned),
            "index": self.index and self.index.state(),
            "classes": [output._asdict() for output in self.classes],
            "responses": self.responses and self.responses._asdict(),
            "groups": self.groups and self.groups.state(),
            "weights": self.weights and self.weights._asdict(),
        }
        if getattr(self.index, "n_removed", 0):
            _blank_all_but(self.index.ids(), state)
        return state

    @classmethod
    def from_state(cls, state: Mapping[str, Any], load_index: Callable[[Any], Any]) -> "Fitted":
        """What ``state`` describes, with the index that ``load_index`` builds of its part."""
        index = state["index"] and load_index(state["index"])
        return cls(
            Columns(**state["columns"]),
            dict(state["learned"]),
            index,
            tuple(Classes(**output) for output in state["classes"]),
            state["responses"] and Responses(**state["responses"]),
            groups=index and NamedGroups.from_state(state.get("groups"), index.n_rows),
            weights=SampleWeights(**weights) if (weights := state.get("weights")) else None,
        )


def _blank_all_but(live: Indices, state: dict[str, Any]) -> None:
    """Put zeros in place of what a ``state`` says about the removed rows."""
    for fields in filter(None, [*state["classes"], state["responses"], state["weights"]]):
        for name in fields.keys() & {"labels", "values", "row_weights"}:
            if (values := fields[name]) is not None:
                fields[name] = np.zeros_like(values)
                fields[name][live] = values[live]
    if groups := state["groups"]:
        in_use, live_numbers = np.unique(groups["numbers"][live], return_inverse=True)
        names = groups["names"][in_use] if len(live) else np.zeros(1, groups["names"].dtype)
        state["groups"] = {"names": names, "numbers": np.zeros_like(groups["numbers"])}
        state["groups"]["numbers"][live] = live_numbers
