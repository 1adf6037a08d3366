"""Loading pickles of format 1, which fastkd 0.1.0 wrote.

Those name the private modules of that release, and hold an estimator's attributes as they were.
Here the old modules are made importable, and the old attributes are turned into format 2.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from fastkd._input.arrays import Floats, Points

_OLD_MODULES = {
    "fastkd.search": [],
    "fastkd.search.kdtree": ["KDTree"],
    "fastkd.search.index": ["Index"],
    "fastkd.learn": [],
    "fastkd.learn.classification": ["KNeighborsClassifier", "RadiusNeighborsClassifier"],
    "fastkd.learn.condensed": ["CondensedNearestNeighbors"],
    "fastkd.learn.cross_validation": ["KNeighborsClassifierCV", "KNeighborsRegressorCV"],
    "fastkd.learn.dann": ["DANNClassifier"],
    "fastkd.learn.dann_subspace": ["DANNSubspace"],
    "fastkd.learn.edited": ["EditedNearestNeighbors"],
    "fastkd.learn.regression": ["KNeighborsRegressor", "RadiusNeighborsRegressor"],
    "fastkd.learn.relieff": ["ReliefF"],
    "fastkd.learn.unsupervised": ["KNeighborsTransformer", "NearestNeighbors"],
    "fastkd.learn.waknn": ["WAkNNClassifier"],
}


class StoredIndex:
    """Stands in for an index of format 1, plain or sharded, until its estimator is loaded."""

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self.fields = fields


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in _OLD_MODULES[self.__name__]:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return StoredIndex if name == "Index" else getattr(import_module("fastkd"), name)


def register_old_modules() -> None:
    """Let ``pickle`` find the classes under their old names. It imports ``fastkd`` first."""
    for name in _OLD_MODULES:
        sys.modules[name] = module = _OldModule(name)
        module.__path__ = []


def upgrade_tree(old: dict[str, Any]) -> dict[str, Any]:
    """The state of a ``KDTree`` in format 2."""
    return {**old, "time_unit": None, "attributes": {}}


def upgrade_estimator(old: dict[str, Any]) -> dict[str, Any]:
    """The state of an estimator in format 2."""
    attributes = {name: value for name, value in old.items() if name != "fastkd_format"}
    routing = attributes.pop("_metadata_request", None)
    fitted = _take_fitted(attributes) if "n_features_in_" in attributes else None
    return {"attributes": attributes, "routing": routing, "fitted": fitted}


def _take_fitted(old: dict[str, Any]) -> dict[str, Any]:
    """Move what was learned out of the ``old`` attributes, which keep parameters and extras."""
    columns = {"n_columns": old.pop("n_features_in_"), "names": old.pop("feature_names_in_", None)}
    index = _upgrade_index(old.pop("_index").fields) if "_index" in old else None
    classes = [
        {"names": names, "labels": voters.pop("codes")}
        | {key: value for key, value in voters.items() if key != "n_classes"}
        for names, voters in zip(old.pop("_classes", []), map(dict, old.pop("_voters", [])))
    ]
    if "_codes" in old:
        classes = [{"names": old["classes_"], "labels": old.pop("_codes")}]
    responses = None
    if "_targets" in old:
        responses = {"values": old.pop("_targets"), "row_weights": old.pop("_sample_weight")}

    # The weights were scaled, and mixed with those of the classes. An update cannot undo that.
    votes = [part.get("row_weights") for part in (*classes, responses or {})]
    weights = next(({"values": w, "exponent": None} for w in votes if w is not None), None)

    old.pop("_n_candidates", None)
    learned = {name: old.pop(name) for name in list(old) if name in _LEARNED}
    if "_selected" in old:
        learned["selected"] = old.pop("_selected")
    if index and "neighborhood_size_" in learned:
        learned["deviations"] = np.array([_dann_deviation(column) for column in index["rows"].T])
    return {
        "columns": columns,
        "index": index,
        "classes": classes,
        "responses": responses,
        "weights": weights,
        "learned": learned,
    }


_LEARNED = {
    *("n_samples_fit_", "effective_metric_", "effective_metric_params_"),
    *("classes_", "outputs_2d_", "outlier_label_", "ks_", "cv_scores_", "n_neighbors_", "scoring_"),
    *("neighborhood_size_", "components_", "eigenvalues_", "feature_importances_"),
    *("init_", "feature_weights_", "objective_history_", "n_iter_", "best_iter_"),
    "sample_indices_",
}


def _upgrade_index(fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 took any longitude, so a model that was fitted on such rows still does."""
    # Every `import fastkd` runs this module, and a tree needs none of the metrics.
    from fastkd._index.metrics.transforms import is_within_a_turn

    metric = fields["metric"]
    beyond = metric["name"] == "haversine" and not is_within_a_turn(fields["rows"])
    return {**fields, "metric": {**metric, "options": {"any_longitude": True} if beyond else {}}}


def _dann_deviation(column: Points) -> float:
    """DANN's scale for a feature, which format 1 did not store, but found in this way."""
    halves: Floats = column.astype(np.float64) / 2
    gaps = np.abs(halves - np.quantile(halves, 0.5, method="lower"))
    if gaps.any():
        typical = float(np.quantile(gaps[gaps > 0], 0.5, method="lower"))
        halves = halves[(np.abs(halves) < 0.5e20) | (gaps <= 1e7 * typical)]
    offsets = halves - halves[0]
    largest = float(np.abs(offsets).max())
    return float(np.std(offsets / largest, ddof=1)) * largest * 2 if largest else 1.0
