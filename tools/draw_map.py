"""Draw docs/countries.png: a raster of the globe, classified by the country of its nearest towns.

Usage: ``python tools/draw_map.py geonames_cities500.npz``. docs/benchmarks.md describes that file.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image

from fastkd import KNeighborsClassifier

SHAPE = 560, 1490
FARTHEST_DEGREES = 1.5  # a pixel with no town so near is left white, which outlines the land


def main(path: str) -> None:
    """Classify every pixel, and give each country a colour."""
    towns = np.load(path)
    axes = np.linspace(75, -60, SHAPE[0]), np.linspace(-180, 180, SHAPE[1])
    pixels = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
    model = KNeighborsClassifier(5).fit(towns["X"], towns["y"])
    countries = model.classes_.searchsorted(model.predict(pixels))
    is_near = model.kneighbors(pixels, 1)[0][:, 0] < FARTHEST_DEGREES

    colours = [*colormaps["tab20"].colors, *colormaps["tab20b"].colors, (1, 1, 1)]
    numbers = np.where(is_near, countries % (len(colours) - 1), len(colours) - 1)
    image = Image.fromarray(numbers.reshape(SHAPE).astype(np.uint8))
    image.putpalette((255 * np.array(colours)).astype(np.uint8).tobytes())
    image.save(Path(__file__).parents[1] / "docs" / "countries.png", optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
