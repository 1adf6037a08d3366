"""From saved runs, draw the chart, write docs/results.md, and fill in docs/benchmarks.md."""

import argparse
import itertools
import json
import re
from collections.abc import Iterable
from pathlib import Path

from matplotlib import rc_context, ticker
from matplotlib.figure import Figure

from bench import results
from bench.results import Comparison, Result, duration, number

DOCS = Path(__file__).parents[1] / "docs"
NOT_AGAINST_PEERS = (
    "threads",
    "joins on threads",
    "auto",
    "refinements",
    "masks",
    "groups",
    "mapped files",
    "partial_fit",
    "removed region",
)
HEADLINE_ROWS = ("main job", "classify", "shuffled", "embeddings")
RESULTS_INTRODUCTION = """# Benchmark results

`python -m bench.publish` writes this page. [Benchmarks](benchmarks.md) gives the method, and says
what the marks mean."""
# What the chart calls the rows whose names need their tables to make sense.
CAPTIONS = {
    "shuffled": "query, 1M points",
    "cached": "query, ordered or small",
    "scans": "query, real point clouds",
    "piles": "identical points",
    "mid d": "8 to 16 dimensions",
    "high d": "32 to 128 dimensions",
    "metrics": "other metrics (scikit-learn only)",
    "text": "sparse text",
    "main job": "classify real arrays",
    "classify": "classify shuffled queries",
    "real queries": "query, rasters and pixels",
    "hard scans": "awkward wide rows",
    "bits": "packed bits",
    "more metrics": "metrics that are no norm",
    "outliers": "local outlier factor",
    "density": "kernel density",
    "sparse cliffs": "sparse text with a large column",
    "add one": "add a point, query a point",
    "accel": "unedited code under fastkd.accel",
    "thinning": "condensing and editing",
}


def by_row(run: list[Result]) -> dict[str, list[Comparison]]:
    """Each row's comparisons with the fastest peer."""
    rows: dict[str, list[Comparison]] = {}
    for result in run:
        if result.get("peers"):
            rows.setdefault(result["row"], []).append(next(results.comparisons(result)))
    return rows


def spread(cases: list[Comparison]) -> str:
    """The lowest and highest ratio."""
    ratios = sorted(case.ratio for case in cases)
    return " to ".join(dict.fromkeys(f"{number(ratio, 2)}x" for ratio in (ratios[0], ratios[-1])))


def draw(run: dict, path: Path) -> None:
    """One dot a case, on a logarithmic axis."""
    rows = {r: c for r, c in by_row(run["results"]).items() if r not in NOT_AGAINST_PEERS}
    figure = Figure(figsize=(9, 1.3 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for y, cases in enumerate(rows.values()):
        ratios = [case.ratio for case in cases]
        axes.hlines(y, min(ratios), max(ratios), color="#c6dbef", linewidth=7, capstyle="round")
        axes.plot(ratios, [y] * len(ratios), "o", color="#08519c", markersize=4)
        axes.text(1.01, y, spread(cases), transform=axes.get_yaxis_transform(), va="center")
    axes.axvline(1, color="#a50f15", linewidth=1)
    axes.set_yticks(range(len(rows)), [CAPTIONS.get(row, row) for row in rows])
    axes.set(xscale="log", ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter(lambda ratio, _: f"{number(ratio)}x")
    axes.minorticks_off()
    axes.tick_params(length=0, labelsize=9)
    axes.grid(axis="x", color="#e5e5e5")
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
    axes.set_title("Times as fast as the fastest other library", loc="left", fontweight="bold")
    axes.set_xlabel("One dot a case. One thread; {cpu}; {isa}.".format(**run["machine"]))
    with rc_context({"svg.hashsalt": "fastkd"}):  # so that the same run gives the same file
        figure.savefig(path, metadata={"Date": None})


def table(header: str, rows: Iterable[Iterable[str]]) -> str:
    """A Markdown table under comma-separated column names."""
    names = header.split(", ")
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (names, ["---"] * len(names), *rows))


def judged(one: Comparison | None) -> str:
    """A ratio, with its verdict if that is bad."""
    return f"{number(one.ratio)}x" + f" ({one.verdict.lower()})" * one.failed if one else "-"


def comparison_table(run: Iterable[Result]) -> str:
    """Every comparison in the results, and beside it that with the AVX2 kernels, if any."""
    return table(
        "Case, fastkd, Fastest peer, Its time, Ratio, With AVX2, Floor, Goal",
        (
            (
                one.case,
                duration(one.seconds),
                re.sub(r"([*~])", r"\\\1", one.peer),
                duration(one.peer_seconds),
                judged(one),
                judged(on_avx2),
                number(one.floor),
                number(one.goal),
            )
            for result in run
            for one, on_avx2 in itertools.zip_longest(
                results.comparisons(result),
                results.comparisons(result["avx2"]) if result.get("avx2") else (),
            )
        ),
    )


def figure_table(run: Iterable[Result]) -> str:
    """Every measurement of fastkd alone."""
    return table(
        "Case, Measured, Limit",
        (
            (
                result["case"],
                f"{number(result['value'])} {result['unit']}",
                number(result["limit"]) + " (exceeded)" * results.failed(result),
            )
            for result in run
        ),
    )


def rows_section(run: dict, heading: str, rows: Iterable[str]) -> str:
    """The machine, then a table for each of the ``rows``."""
    parts = [f"{line}." for line in results.machine_lines(run["machine"])]
    for row in rows:
        parts.append(f"{heading} {row.capitalize()}")
        group = [result for result in run["results"] if result["row"] == row]
        for alone, cases in itertools.groupby(group, lambda result: "value" in result):
            parts.append((figure_table if alone else comparison_table)(cases))
    return "\n\n".join(parts)


def survey_section(run: dict) -> str:
    """The survey's median and its ten worst cases."""
    ranked = results.worst_first(run["results"])
    ratios = sorted(case.ratio for case in by_row(run["results"])["survey"])
    return (
        f"Seed {run['seed']}: {len(run['results'])} draws, with a median ratio of "
        f"{number(ratios[len(ratios) // 2])}x. {sum(map(results.failed, ranked))} missed their "
        f"floor. The ten that stood lowest against it:\n\n{comparison_table(ranked[:10])}"
    )


def fill(page: Path, name: str, text: str) -> None:
    """Replace what stands between ``<!-- name -->`` and ``<!-- end -->``."""
    before, start, rest = page.read_text().partition(f"<!-- {name} -->")
    _, end, after = rest.partition("<!-- end -->")
    page.write_text(f"{before}{start}\n{text}\n{end}{after}")


def main() -> None:
    """Publish the runs named on the command line."""
    parser = argparse.ArgumentParser("python -m bench.publish", description=__doc__)
    parser.add_argument("--rows", type=Path, metavar="JSON", help="saved by python -m bench")
    parser.add_argument("--avx2", type=Path, metavar="JSON", help="a run under FASTKD_ISA=avx2")
    parser.add_argument("--survey", type=Path, metavar="JSON", help="saved by bench.survey")
    parser.add_argument("--chart", type=Path, default=DOCS / "speed.svg", help="SVG or PNG")
    arguments = parser.parse_args()
    page = DOCS / "benchmarks.md"
    if arguments.rows:
        run = json.loads(arguments.rows.read_text())
        draw(run, arguments.chart)
        if arguments.avx2:
            others = json.loads(arguments.avx2.read_text())["results"]
            by_case = {(result["row"], result["case"]): result for result in others}
            for result in run["results"]:
                result["avx2"] = by_case.get((result["row"], result["case"]))
        every_row = dict.fromkeys(result["row"] for result in run["results"])
        tables = rows_section(run, "##", every_row)
        (DOCS / "results.md").write_text(f"{RESULTS_INTRODUCTION}\n\n{tables}\n")
        fill(page, "rows", rows_section(run, "###", HEADLINE_ROWS))
    if arguments.survey:
        fill(page, "survey", survey_section(json.loads(arguments.survey.read_text())))


if __name__ == "__main__":
    main()
