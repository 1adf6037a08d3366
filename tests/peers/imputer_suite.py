"""scikit-learn's own tests of its ``KNNImputer``, run on fastkd's. See ``plugin.py``."""

from sklearn import impute

import fastkd

TESTS = "sklearn.impute.tests.test_knn sklearn.impute.tests.test_common"
EXCLUDED = {}


def rebind():
    impute.KNNImputer = fastkd.KNNImputer
