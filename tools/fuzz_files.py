"""Load damaged files, mapped and not, and query whatever loads.

``load`` may only succeed or raise ``ValueError``, and a query may raise anything, but nothing may
crash. Most files get valid checksums after the damage, so that it reaches the code behind them.

    python tools/fuzz_files.py --seconds 600
    FASTKD_FUZZ="--seconds 600" tools/sanitize.sh address tests/storage/test_fuzzing.py
"""

import argparse
import collections
import copy
import faulthandler
import itertools
import pickle
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import fastkd
from fastkd import _core
from fastkd._storage import archive

Generator = np.random.Generator
STORED = Path(__file__).parents[1] / "tests" / "pickles"
INTEGERS = [-1, 0, 1, 2, 7, 31, 32, 33, 255, 1000, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, 2**70]
FLOATS = [np.nan, np.inf, -np.inf, 0.0, -1.0, 5e-324, 1e-300, 1e308, -1e308]
VALUES = [
    *INTEGERS,
    None,
    True,
    False,
    0.5,
    -1.5,
    1e308,
    {"float": "nan"},
    "",
    "brute",
    "cosine",
    [],
]
DTYPES = ["u1", "i1", "?", "<i4", "<i8", "<f2", "<f4", "<f8", ">f8", "<U1"]
LONGEST_CASE_SECONDS = 300


def models() -> Iterator[Any]:
    """Each engine and kind of layout, large enough to have some depth; and each public class."""
    rng = np.random.default_rng(0)
    X, wide, y = (
        rng.random((1300, 3)),
        rng.random((700, 40), np.float32),
        rng.integers(3, size=1300),
    )
    yield fastkd.KDTree(X, groups=y)
    yield fastkd.KDTree(X[:300, :2].astype(np.float32), boxsize=1)
    yield fastkd.KDTree(X.round(0))
    yield fastkd.KDTree(wide[:, :7])
    yield fastkd.KDTree(np.where(X < 0.01, np.nan, X), nan_policy="omit")
    (tree := fastkd.DynamicKDTree(X)).remove(np.arange(0, 900, 2))
    yield tree
    yield fastkd.KNeighborsClassifier().fit(X, y)
    yield fastkd.KNeighborsClassifier(class_weight="balanced").fit(X, y, y + X[:, 0], y).remove([3])
    yield fastkd.KNeighborsRegressor(metric="cosine").fit(X * (y > 0)[:, None], X, X[:, 0].round())
    yield fastkd.KernelDensity(bandwidth=0.1).fit(X, sample_weight=y)
    for metric in ("euclidean", "manhattan", "cosine", "inner_product"):
        yield fastkd.NearestNeighbors(metric=metric, algorithm="brute").fit(wide)
    low_rank = np.float32(rng.random((9000, 6)) @ rng.random((6, 128)))
    for rows in (1 / (wide + 1e-4), low_rank):  # for fine codes, and for a projection
        yield fastkd.NearestNeighbors(algorithm="brute").fit(rows)
    for metric in ("jaccard", "canberra", "gower", "mahalanobis"):
        yield fastkd.NearestNeighbors(metric=metric).fit((X * 3).round())
    yield fastkd.NearestNeighbors(metric="precomputed").fit(wide[:40])
    if find_spec("scipy"):
        from scipy.sparse import csr_array

        yield fastkd.NearestNeighbors().fit(csr_array(wide[:200] * (wide[:200] > 0.8)))
    for file in sorted(STORED.glob("format_2/*.pickle")):
        if not file.name.startswith("Sharded"):
            with suppress(ImportError):
                yield pickle.loads(file.read_bytes())[0]


def calls(model: Any, n_columns: int, rng: Generator) -> list[Callable[[], Any]]:
    """All that a model of any class might be asked. Large batches take routes of their own."""
    Q = rng.random((pick([1, 40, 40, 3000 if n_columns < 8 else 300], rng), n_columns))
    k, p, r = pick([1, 5, 40], rng), pick([2, 2, 1, 3, np.inf], rng), pick([0.0, 0.1, 0.4], rng)
    if isinstance(model, fastkd.KDTree | fastkd.DynamicKDTree):
        return [
            lambda: model.query(Q, k, p=p),
            lambda: model.query(Q.round(0), k),
            lambda: model.query(Q[0], k, mask=np.arange(min(model.n, 2000)) > 9),
            lambda: model.query(Q[:40], k, in_group=1),
            lambda: model.query_within(Q[:40], r, p),
            lambda: model.query_ball_point(Q[:40], r, p),
            lambda: model.query_box(Q[:40] - r, Q[:40]),
            lambda: model.query_self(k),
            lambda: model.query_pairs(r / 4, p),
            lambda: model.query_ball_tree(fastkd.KDTree(Q[:40]), r, p),
            lambda: model.count_neighbors(model, [r / 8, r / 4], p),
            lambda: model.sparse_distance_matrix(model, r / 4, p, output_type="ndarray"),
            lambda: model.points(model.ids),
            lambda: (model.add(Q), model.remove(model.ids[::3]), model.query(Q[:9], k)),
            lambda: pickle.dumps(model),
        ]
    methods = ["predict", "predict_proba", "kneighbors", "transform", "score_samples"]
    return [
        *(lambda name=name: getattr(model, name)(Q) for name in methods),
        lambda: model.radius_neighbors(Q[:40], r),
        lambda: model.n_samples_fit_ < 2000 and model.kneighbors(),
        lambda: model.kneighbors(Q[:40], not_in_group=1),
        lambda: model.query(Q, k),
        lambda: model.kernel_density(Q[:40], r, pick(["gaussian", "tophat"], rng)),
        lambda: copy.copy(model).remove([1]).partial_fit(Q, np.ones(len(Q), int)).predict(Q[:9]),
        lambda: pickle.dumps(model),
    ]


def pick(options: Any, rng: Generator) -> Any:
    """One of the options, as it is."""
    return options[rng.integers(len(options))]


def places_in(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each container in some JSON, with each of its keys."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places_in(value[key])


def damage_header(header: Any, rng: Generator) -> None:
    """Drop a value, or replace it with an odd one or with another of the header's."""
    places = list(places_in(header["content"])) or [(header, "content")]
    (container, key), (other, other_key) = pick(places, rng), pick(places, rng)
    if (chance := rng.random()) < 0.1:
        del container[key]
    else:
        container[key] = copy.deepcopy(other[other_key] if chance < 0.4 else pick(VALUES, rng))


def damaged_array(array: np.ndarray, rng: Generator) -> np.ndarray:
    """An array of another shape or dtype, or with runs of odd numbers written over its bytes."""
    if (chance := rng.random()) < 0.1 and array.ndim:
        return np.array(pick([array[1:], array[:0], array.ravel(), array.T, array[..., None]], rng))
    if chance < 0.15 and array.dtype.kind in "biuf":
        return array.astype(pick(DTYPES, rng))
    array = array.copy()
    raw = array.reshape(-1).view(np.uint8)
    for _ in range(pick([1, 1, 4, 30], rng)):
        number = pick(
            [
                np.float64(pick(FLOATS, rng)),
                np.float32(pick(FLOATS, rng)),
                np.float64(rng.normal()),
                np.int32(pick(INTEGERS[:12], rng)),
                np.uint8(rng.integers(256)),
            ],
            rng,
        )
        words = raw[: len(raw) // number.itemsize * number.itemsize].view(number.dtype)
        start = rng.integers(len(words) + 1)
        words[start : start + pick([1, 1, 8, 40, 400], rng)] = number
    return array


def write_damaged(original: Path, path: Path, rng: Generator) -> None:
    """Write a damaged copy of a file."""
    if rng.random() < 0.15:
        raw = damaged_array(np.fromfile(original, np.uint8), rng).tobytes()
        path.write_bytes(raw[: pick([len(raw), len(raw), rng.integers(len(raw) + 1)], rng)])
        return
    with original.open("rb") as file:
        reader = archive.Reader(file, mapped=False)
        header, arrays = reader.header(), [reader.array(i) for i in range(reader.n_arrays)]
    sizes = np.sqrt([array.nbytes + 1 for array in arrays])
    for _ in range(pick([1, 1, 2, 4], rng)):
        if rng.random() < 0.3 or not arrays:
            damage_header(header, rng)
        else:
            number = rng.choice(len(arrays), p=sizes / sizes.sum())
            arrays[number] = np.asarray(damaged_array(arrays[number], rng), order="C")
    archive.write(str(path), header, arrays)


def run_case(seed: list[int], originals: list[tuple[Path, int]], path: Path) -> Iterator[str]:
    """Damage one file, and tell what became of it and of each query."""
    rng = np.random.default_rng(seed)
    original, n_columns = pick(originals, rng)
    write_damaged(original, path, rng)
    try:
        model = fastkd.load(path, mmap=rng.random() < 0.5)
    except ValueError:
        yield "files refused"
        return
    yield "files loaded"
    for call in calls(model, n_columns, rng):
        try:
            call()
            yield "calls answered"
        except SystemError:  # which is how Python reports a fault in C code
            raise
        except Exception:
            pass


def main() -> None:
    """Fuzz until either limit is reached."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="a case, such as one that crashed")
    parser.add_argument("--cases", type=int, default=sys.maxsize)
    parser.add_argument("--seconds", type=float, default=np.inf)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    faulthandler.enable()
    outcomes, deadline = collections.Counter[str](), time.monotonic() + arguments.seconds
    with tempfile.TemporaryDirectory() as folder:
        originals = collections.defaultdict(list)
        for isa, (i, model) in itertools.product(_core.supported_isas(), enumerate(models())):
            _core.use_isa(isa)
            fastkd.save(copy.deepcopy(model), path := Path(folder, f"{isa}-{i}"))
            originals[isa].append((path, getattr(model, "n_features_in_", getattr(model, "m", 3))))
        for case in itertools.islice(itertools.count(arguments.first), arguments.cases):
            if time.monotonic() > deadline:
                break
            print(f"case {case}", end="\r", file=sys.stderr, flush=True)
            faulthandler.dump_traceback_later(LONGEST_CASE_SECONDS, exit=True)
            _core.use_isa(isa := list(originals)[case % len(originals)])
            path = Path(folder, f"case-{case}")
            outcomes.update(run_case([arguments.seed, case], originals[isa], path))
            with suppress(PermissionError):  # Windows keeps a file that is still mapped
                path.unlink()
    print(", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items())))


if __name__ == "__main__":
    main()
