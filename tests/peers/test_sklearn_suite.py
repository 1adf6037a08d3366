"""scikit-learn's tests of its neighbours estimators pass on fastkd's."""

import plugin


def test_scikit_learns_own_tests():
    plugin.run("sklearn_suite", "sklearn", releases=["1.9"])


def test_scikit_learns_tests_of_its_imputer():
    plugin.run("imputer_suite", "sklearn", releases=["1.9"])


def test_scikit_learns_tests_of_its_trees_densities_outliers_and_graphs():
    plugin.run("sklearn_rest_suite", "sklearn", releases=["1.9"])
