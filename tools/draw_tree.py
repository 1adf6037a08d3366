"""Draws docs/tree.svg: how a tree divides 512 points, and where it keeps them."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

LEAF, FANOUT, K = 32, 8, 10
INK, PALE, OPENED, HOME = "#08519c", "#f0f0f0", "#c6dbef", "#fdd0a2"


def leaves_of(points):
    if len(points) <= LEAF:
        return [points]
    halves = np.split(points[points[:, np.ptp(points, axis=0).argmax()].argsort()], 2)
    return [leaf for half in halves for leaf in leaves_of(half)]


def outline(axes, points, **style):
    corner, size = points.min(axis=0), np.ptp(points, axis=0)
    axes.add_patch(Rectangle(corner, *size, **style))


def cells(axes, y, title, labels, colours):
    axes.text(0, y + 0.55, title, fontsize=9)
    for i, (label, colour) in enumerate(zip(labels, colours)):
        width = 1 / len(labels)
        axes.add_patch(Rectangle((i * width, y), width, 0.45, facecolor=colour, edgecolor="gray"))
        axes.text((i + 0.5) * width, y + 0.2, label, ha="center", va="center", fontsize=8)


points = np.random.default_rng(3).random((2 * FANOUT * LEAF, 2)) ** 1.3
leaves = leaves_of(points)
home = 5
query = leaves[home].max(axis=0) - 0.025
reach = np.sort(np.linalg.norm(points - query, axis=1))[K - 1]
gaps = [np.linalg.norm(query.clip(leaf.min(0), leaf.max(0)) - query) for leaf in leaves]
colours = [HOME if i == home else OPENED if gap <= reach else PALE for i, gap in enumerate(gaps)]

figure = Figure(figsize=(9, 4.2), layout="constrained")
space, memory = figure.subplots(1, 2, width_ratios=(1, 1.2))
for number, (leaf, colour) in enumerate(zip(leaves, colours)):
    outline(space, leaf, facecolor=colour, edgecolor="gray", linewidth=0.6)
    space.text(*(leaf.min(axis=0) + leaf.max(axis=0)) / 2, number, ha="center", va="center")
for first in range(0, len(leaves), FANOUT):
    outline(space, np.vstack(leaves[first : first + FANOUT]), fill=False, edgecolor=INK)
space.plot(*points.T, ".", color="gray", markersize=1.5)
space.plot(*query, "x", color="#a50f15")
space.add_patch(Circle(query, reach, fill=False, edgecolor="#a50f15"))
space.set(aspect="equal", xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
space.set_title("Space: a query, its home leaf, and those it opens", fontsize=10)

cells(memory, 4, "Leaves, in order", range(len(leaves)), colours)
cells(memory, 3, "One leaf's points, axis by axis", ["32 x", "32 y"], [HOME] * 2)
cells(memory, 2, "Its row numbers, in another array", ["32 int32, ascending"], [HOME])
edges = [f"8 {edge} {axis}" for axis in "xy" for edge in ("lower", "upper")]
cells(memory, 1, "The boxes of leaves 0 to 7, measured in one pass", edges, [PALE] * 4)
cells(memory, 0, "The next level's boxes, likewise: one for each 8 leaves", edges, [PALE] * 4)
memory.set(xlim=(-0.03, 1.01), ylim=(-0.1, 4.9))
memory.set_title("Memory: no pointers", fontsize=10)
for axes in space, memory:
    axes.axis("off")
with rc_context({"svg.hashsalt": "fastkd", "svg.fonttype": "none"}):
    figure.savefig(Path(__file__).parents[1] / "docs" / "tree.svg", metadata={"Date": None})
