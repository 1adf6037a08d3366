"""Classify the Iris flowers, the pixels of a photograph, and a million generated points."""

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


def classify_pixels() -> None:
    """Cut a dahlia out of a photograph, given a patch of its petals and a strip of background."""
    photograph = np.load(Path(__file__).with_name("dahlia.npz"))["pixels"]
    petals, leaves = photograph[70:150, 110:195], photograph[:, :80]
    colours = np.concatenate([petals.reshape(-1, 3), leaves.reshape(-1, 3)])
    is_petal = np.arange(len(colours)) < petals.size // 3

    model = KNeighborsClassifier(n_neighbors=5).fit(colours, is_petal)
    start = time.perf_counter()
    flower = model.predict(photograph.reshape(-1, 3)).reshape(photograph.shape[:2])
    seconds = time.perf_counter() - start
    print(
        f"Photograph: {len(colours):,} pixels to train, {flower.size:,} classified in "
        f"{1000 * seconds:.0f} ms, of which {flower.mean():.0%} are petals"
    )
    for line in flower[42::14, ::7]:
        print("".join(np.where(line, "#", ".")))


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
    classify_pixels()
    classify_a_million(generator)
