"""The learning layer: estimators that turn neighbours into predictions."""
