"""What every estimator shares: one fitted state, checks of ``X`` against it, and pickling."""

from __future__ import annotations

import pickle
from typing import Any, ClassVar, Self

from fastkd import _compat
from fastkd._calls import keeping_denormals
from fastkd._index.index import Index
from fastkd._input.table import Table
from fastkd._storage import format1, pickles
from fastkd.neighbors._fitted import Fitted

# Where scikit-learn keeps what `set_fit_request` and its kin were told, in an object of its own.
_ROUTING = "_metadata_request"


class Estimator(_compat.BaseEstimator):
    """The base of every estimator. ``fit`` makes a ``Fitted``, and ends by adopting it."""

    _state: Fitted
    _index_type: ClassVar[Any] = Index

    def _fitted(self) -> Fitted:
        """The fitted state. A call must ask for it only once."""
        try:
            return self._state
        except AttributeError:
            raise _compat.NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            ) from None

    def _adopt(self, state: Fitted) -> Self:
        """Become the model ``state`` in one step, so that a failure before it changes nothing."""
        state = self._derive(state)
        attributes = dict(vars(self))
        attributes.pop("feature_names_in_", None)
        self.__dict__ = attributes | state.attributes() | {"_state": state}
        return self

    def _derive(self, state: Fitted) -> Fitted:
        """``state`` with those fields filled in that follow from the others."""
        return state

    def _queries(self, state: Fitted, X: Any) -> Table:
        """``X`` as a table, if it has the columns that ``fit`` saw."""
        index = state.index
        queries = Table(X) if index is None else index.metric.table(X, index.is_sparse)
        queries.require_rows()
        state.columns.require_in(queries, self)
        return queries

    def __copy__(self) -> Self:
        # The state is immutable, so a copy may share it, and need not build an index.
        twin = object.__new__(type(self))
        pickles.set_attributes(twin, pickles.attributes_of(self))
        return twin

    @keeping_denormals
    def __getstate__(self) -> dict[str, Any]:
        attributes = pickles.attributes_of(self)
        state, routing = attributes.pop("_state", None), attributes.pop(_ROUTING, None)
        for name, value in (state.attributes() if state else {}).items():
            if attributes.get(name) is value:
                attributes.pop(name, None)
        return {
            pickles.VERSION_KEY: pickles.FORMAT_VERSION,
            "attributes": attributes,
            "routing": None if routing is None else _requests_in(routing),
            "fitted": state and state.state(),
        }

    @keeping_denormals
    def __setstate__(self, stored: dict[str, Any]) -> None:
        version = pickles.version_of(stored)
        with pickles.reporting_damage():
            stored = format1.upgrade_estimator(stored) if version == 1 else stored
            if stored["fitted"] is not None:
                self._adopt(Fitted.from_state(stored["fitted"], self._index_type.from_state))
            pickles.set_attributes(self, stored["attributes"], ("_state",))
            if (routing := stored["routing"]) is not None and _compat.HAVE_SKLEARN:
                self._restore_routing(
                    _requests_in(pickle.loads(routing)) if version == 1 else routing
                )

    def _restore_routing(self, requests: dict[str, dict[str, Any]]) -> None:
        estimator: Any = self
        routing = estimator.get_metadata_routing()
        for method, aliases in requests.items():
            for parameter, alias in aliases.items():
                getattr(routing, method).requests[parameter] = alias
        setattr(self, _ROUTING, routing)


def _requests_in(routing: object) -> dict[str, dict[str, Any]]:
    """What each method asks for. As plain values that loads without scikit-learn too."""
    methods = {name: getattr(item, "requests", None) for name, item in vars(routing).items()}
    return {name: dict(requests) for name, requests in methods.items() if requests}
