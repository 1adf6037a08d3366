"""Everything that ``fit`` learned, as one immutable value."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from fastkd._index.filters import NamedGroups
from fastkd._input.columns import Columns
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
    #: ``Estimator._derive`` makes these two of the rest, and they are never stored: the ``Vote``
    #: that ``predict`` takes, and whatever else a class needs.
    vote: Any = None
    derived: Any = None
    #: The ``groups`` that ``fit`` was given.
    groups: NamedGroups | None = None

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
        return {
            "columns": self.columns._asdict(),
            "learned": dict(self.learned),
            "index": self.index and self.index.state(),
            "classes": [output._asdict() for output in self.classes],
            "responses": self.responses and self.responses._asdict(),
            "groups": self.groups and self.groups.state(),
        }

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
        )
