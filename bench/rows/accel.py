"""Unedited calls of other libraries, with and without ``fastkd.accel``."""

import numpy as np

from bench import data
from bench.cases import Case, Target, row
from bench.timing import version


def unedited(name, distribution, job, **options):
    """A case whose two contenders run the same job. Ours also pays for turning the patches on."""
    import fastkd.accel

    def accelerated():
        fastkd.accel.install()
        try:
            return job()
        finally:
            fastkd.accel.uninstall()

    return Case(name, accelerated, {distribution: job}, **options)


def clusters(n_rows, n_columns):
    """Points around twenty centres, and the number of each one's centre."""
    centres = 3 * data.gaussian(20, n_columns, seed=1)
    labels = np.random.default_rng(2).integers(len(centres), size=n_rows)
    return centres[labels] + data.gaussian(n_rows, n_columns), labels


@row("accel", floor=8, goal=20)
def accel():
    if not version("scikit-learn"):
        return
    from scipy.interpolate import griddata
    from sklearn.cluster import DBSCAN
    from sklearn.neighbors import LocalOutlierFactor

    for X, y in (clusters(100_000, 3), clusters(30_000, 8)):
        yield unedited(
            f"LocalOutlierFactor, {data.shape(X)}",
            "scikit-learn",
            lambda: LocalOutlierFactor().fit(X).negative_outlier_factor_,
        )
        if version("imbalanced-learn"):
            from imblearn.under_sampling import EditedNearestNeighbours

            yield unedited(
                f"EditedNearestNeighbours, {data.shape(X)}",
                "imbalanced-learn",
                lambda: EditedNearestNeighbours().fit_resample(X, y % 2)[0],
                check=np.array_equal,
            )

    for n_columns, side in ((2, 1000), (3, 100)):
        points = data.uniform(200_000, n_columns)
        grid = tuple(np.meshgrid(*[np.linspace(0, 1, side)] * n_columns))
        yield unedited(
            f"griddata, {data.shape(points)} to a grid of 1M",
            "scipy",
            lambda: griddata(points, points[:, 0], grid, method="nearest"),
        )

    X, _ = clusters(100_000, 3)
    yield unedited(
        f"DBSCAN, {data.shape(X)}",
        "scikit-learn",
        lambda: DBSCAN(eps=0.3).fit_predict(X),
        check=np.array_equal,
        target=Target(3, 8),
    )
