"""Run benchmark rows beside the installed peers, check the answers, and print the ratios.

The exit status is 1 if an answer is wrong, or a floor or a limit is missed.
"""

import argparse
import importlib
import json
import pkgutil
import re
import sys
from pathlib import Path

from bench import data, results, rows
from bench.cases import ROWS, Case, Figure
from bench.timing import distribution, race, version


def parse_arguments() -> argparse.Namespace:
    """The command line, with ``rows`` spelled as they are registered."""
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    names = {name.replace(" ", "-"): name for name in ROWS}
    parser.add_argument("rows", nargs="*", help=f"default: all of {', '.join(names)}")
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of real data sets")
    parser.add_argument("--case", default="", metavar="REGEX", help="only the matching cases")
    parser.add_argument("--peer", default="", metavar="REGEX", help="only the matching peers")
    parser.add_argument("--save", type=Path, metavar="JSON", help="write the results here")
    parser.add_argument(
        "--reuse",
        type=Path,
        metavar="JSON",
        help="for tuning: take the peers' times from a saved run, and check no answers",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="show every peer's time")
    arguments = parser.parse_args()
    arguments.rows = [names.get(name, name) for name in arguments.rows] or list(ROWS)
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row named {', '.join(unknown)}; the rows are {', '.join(names)}")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    return arguments


def measure(row: str, case: Case | Figure, peer_pattern: str, earlier: dict) -> results.Result:
    """Run one case, or only our side of it if ``earlier`` holds the peers' times."""
    result = {"row": row, "case": case.name}
    if isinstance(case, Figure):
        return result | {"value": float(case.measure()), "unit": case.unit, "limit": case.limit}
    result |= {"target": case.target or ROWS[row].target, "against": dict(case.against)}
    if saved := earlier.get((row, case.name)):
        return saved | result | {"seconds": race(case, [])["seconds"]}
    peers = [p for p in case.peers if re.search(peer_pattern, p) and version(distribution(p))]
    return result | race(case, peers)


def main() -> int:
    """Run the chosen rows."""
    for module in pkgutil.iter_modules(rows.__path__):
        importlib.import_module(f"{rows.__name__}.{module.name}")
    arguments = parse_arguments()
    data.folder = arguments.data or data.folder
    saved = json.loads(arguments.reuse.read_text())["results"] if arguments.reuse else []
    earlier = {(result["row"], result["case"]): result for result in saved}

    report = results.Report(arguments.save, arguments.verbose)
    for row in arguments.rows:
        print(row)
        for case in ROWS[row].cases():
            if re.search(arguments.case, case.name):
                report.add(measure(row, case, arguments.peer, earlier))
    if data.missing:
        print(f"\nSkipped for want of data (see --data): {', '.join(sorted(data.missing))}")
    return report.finish()


if __name__ == "__main__":
    sys.exit(main())
