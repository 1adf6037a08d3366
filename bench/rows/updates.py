"""Adding and removing rows."""

import time
from functools import partial

import numpy as np

import fastkd
from bench import data
from bench.cases import Case, Figure, Target, Timed, row
from bench.rows.limits import STATUS, in_new_process, resident

MAP_POINTS = 1_000_000


def flannrust_tree(d):
    import flannrust

    return flannrust.DynamicKDTree(d, "float64")


def one_at_a_time(X, Q):
    def ours():
        tree = fastkd.DynamicKDTree(X[:0])
        for point, query in zip(X, Q):
            tree.add(point)
            found = tree.query(query)
        return found[0]

    def flannrust():
        tree = flannrust_tree(X.shape[1])
        for point, query in zip(X, Q):
            tree.add_points(point)
            found = tree.query(query)
        return np.sqrt(found[0])

    return Case(f"{data.shape(X)}, each added and one query", ours, {"flannrust": flannrust})


@row("add one", floor=1, goal=2)
def add_one():
    for d in (3, 7):
        yield one_at_a_time(data.uniform(100_000, d), data.uniform(100_000, d, seed=1))


@row("removed region", floor=0.3, goal=0.8)
def removed_region():
    X, Q = data.uniform(MAP_POINTS, 3), data.uniform(5000, 3, seed=1)
    gone = X[:, 0] < 0.45
    tree, new = fastkd.DynamicKDTree(X), fastkd.KDTree(X[~gone])
    tree.remove(np.flatnonzero(gone))
    # A batch pays for a pass over the part's rows, as one with a mask does.
    for name, job, target in (
        ("one at a time", lambda tree: [tree.query(query)[0] for query in Q], None),
        ("in a batch", lambda tree: tree.query(Q)[0], Target(None, None)),
    ):
        rival = {"fastkd on the live points": partial(job, new)}
        yield Case(f"1M x 3 less 45%, 5k queries {name}", partial(job, tree), rival, target=target)


def scans(size, turnovers, moving):
    """The first map, and then each scan. A moving sensor sees a tenth of the map's length."""
    rng = np.random.default_rng(0)

    def scan(number):
        points = rng.random((size, 3))
        points[:, 0] += 10 * moving * number * size / MAP_POINTS
        return points

    held = MAP_POINTS // size
    yield np.concatenate([scan(number) for number in range(held)])
    yield from map(scan, range(held, (turnovers + 1) * held))


def slide(stream):
    """Query, add and forget a scan at each step, and yield its distances."""
    tree = fastkd.DynamicKDTree(next(stream))
    for points in stream:
        distances = tree.query(points)[0]
        tree.remove(tree.add(points) - MAP_POINTS)
        yield distances


def slide_flannrust(stream):
    tree = flannrust_tree(3)
    tree.add_points(next(stream))
    for points in stream:
        squares = tree.query(points)[0]
        start, stop = tree.add_points(points)
        for old in range(start - MAP_POINTS, stop - MAP_POINTS):
            tree.remove_point(old)
        yield np.sqrt(squares)


def turnovers(count):
    """The processor time of each turnover, and the most memory that is resident during it."""
    seconds, sizes, steps = [], [], slide(scans(20_000, count, True))
    for _ in range(count):
        start = time.process_time()
        sizes.append(max(resident("VmRSS") for _ in zip(range(MAP_POINTS // 20_000), steps)))
        seconds.append(time.process_time() - start)
    return seconds, sizes


@row("sliding map", floor=3, goal=10)
def sliding_map():
    for size in (2000, 20_000):
        for moving in (False, True):
            stream = list(scans(size, 2, moving))

            def contender(steps, stream=stream):
                return Timed(lambda: list(steps(iter(stream))), answer=np.concatenate)

            name = f"1M x 3, scans of {data.count(size)}, {'moving' if moving else 'still'}"
            yield Case(name, contender(slide), {"flannrust": contender(slide_flannrust)})

    def growth(which):
        figures = in_new_process(turnovers, 10)[which]
        return np.mean(figures[-3:]) / np.mean(figures[1:4])

    if STATUS.exists():
        yield Figure("time of turnovers 8-10 over 2-4", lambda: growth(0), "x", 1.25)
        yield Figure("memory in turnovers 8-10 over 2-4", lambda: growth(1), "x", 1.25)


@row("partial_fit", floor=30, goal=100)
def partial_fit():
    X = data.gaussian(200_100, 384, "float32")
    y, query = np.arange(len(X)) % 10, data.gaussian(1, 384, "float32", seed=1)
    for metric in ("euclidean", "cosine"):

        def new(metric=metric):
            return fastkd.KNeighborsClassifier(metric=metric)

        def in_use():
            """A model that has been answering queries, as one that is updated has."""
            model = new().fit(X[:-100], y[:-100])
            for _ in range(100):
                model.predict(query)
            return model

        # The same rows are added again in each run, so only the nearest distance is compared.
        ours = Timed(
            lambda model: model.partial_fit(X[-100:], y[-100:]).kneighbors(query)[0][0, 0], in_use
        )
        refit = {"fastkd refit": lambda: new().fit(X, y).kneighbors(query)[0][0, 0]}
        yield Case(f"100 rows to 200k x 384, {metric}, and one query", ours, refit)
