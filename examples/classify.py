"""Classify the Iris flowers, then a million generated points."""

import time
from pathlib import Path

import numpy as np

from fastkd import KNeighborsClassifier


def classify_irises(rng: np.random.Generator) -> None:
    """Train on two thirds of the flowers, and name the species of the rest."""
    table = np.loadtxt(Path(__file__).with_name("iris.csv"), str, delimiter=",", skiprows=1)
    sizes, species = table[:, :4].astype(float), table[:, 4]
    train, test = np.split(rng.permutation(len(table)), [2 * len(table) // 3])

    model = KNeighborsClassifier(n_neighbors=3).fit(sizes[train], species[train])
    accuracy = model.score(sizes[test], species[test])
    print(f"Iris: {len(train)} flowers to train, {len(test)} to test, accuracy {accuracy:.1%}")


def classify_a_million(rng: np.random.Generator) -> None:
    """Learn which of four nested shells a point lies in, from a million labelled points."""
    known, unknown = rng.standard_normal((2, 1_000_000, 3))
    labels, truth = np.digitize(np.linalg.norm([known, unknown], axis=2), [1.0, 1.5, 2.0])

    start = time.perf_counter()
    predicted = KNeighborsClassifier(n_neighbors=5).fit(known, labels).predict(unknown)
    seconds = time.perf_counter() - start
    print(
        f"Generated: {len(known):,} points to train, {len(unknown):,} to test, "
        f"accuracy {np.mean(predicted == truth):.1%}\n"
        f"Fit and predict took {seconds:.2f} s on one thread: "
        f"{len(unknown) / seconds:,.0f} points a second"
    )


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    classify_irises(generator)
    classify_a_million(generator)
