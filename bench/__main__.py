"""Run benchmark rows beside the installed peers, check the answers, and print the ratios.

The exit status is 1 if a row fails, an answer is wrong, or a floor or a limit is missed.
"""

import argparse
import importlib
import json
import re
import sys
import time
import traceback
from pathlib import Path

from bench import data, results, rows
from bench.cases import ROWS, Case, Figure
from bench.compare import compare
from bench.timing import distribution, race, version
from bench.worker import row_modules


def load_rows() -> list[str]:
    """Import every row, and return their names in the order in which they run."""
    modules = [
        importlib.import_module(f"{rows.__name__}.{name}") for name in (*rows.ORDER, *row_modules())
    ]
    return sorted(ROWS, key=lambda name: modules.index(sys.modules[ROWS[name].cases.__module__]))


def parse_arguments() -> argparse.Namespace:
    """The command line, with ``rows`` spelled as they are registered."""
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    names = {name.replace(" ", "-"): name for name in load_rows()}
    parser.add_argument("rows", nargs="*", help=f"default: all of {', '.join(names)}")
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of real data sets")
    parser.add_argument("--case", default="", metavar="REGEX", help="only the matching cases")
    parser.add_argument("--peer", default="", metavar="REGEX", help="only the matching peers")
    parser.add_argument("--save", type=Path, metavar="JSON", help="write the results here")
    parser.add_argument(
        "--resume", action="store_true", help="keep the cases that the --save file already has"
    )
    parser.add_argument(
        "--reuse",
        type=Path,
        metavar="JSON",
        help="for tuning: take the peers' times from a saved run, and check no answers",
    )
    parser.add_argument(
        "--against",
        type=Path,
        metavar="DIR",
        help="time only fastkd, here and in another built checkout, and list what is 5%% slower",
    )
    parser.add_argument(
        "--cpu-time", action="store_true", help="with --against: for a machine that is busy"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="show every peer's time")
    arguments = parser.parse_args()
    arguments.rows = [names.get(name, name) for name in arguments.rows] or [*names.values()]
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row named {', '.join(unknown)}; the rows are {', '.join(names)}")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    if arguments.resume and not (arguments.save and arguments.save.exists()):
        parser.error("--resume needs --save with the file of an earlier run")
    if arguments.against and not (arguments.against / "fastkd" / "__init__.py").exists():
        parser.error(f"{arguments.against} is not a checkout of fastkd")
    if arguments.against and (arguments.save or arguments.reuse or arguments.peer):
        parser.error("--against runs no peers and saves nothing")
    if arguments.cpu_time and not arguments.against:
        parser.error("--cpu-time needs --against")
    return arguments


def saved_results(path: Path | None) -> dict[tuple[str, str], results.Result]:
    """The results in a file, if one is given, by row and case."""
    saved = json.loads(path.read_text())["results"] if path else []
    return {(result["row"], result["case"]): result for result in saved}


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
    arguments = parse_arguments()
    data.folder = arguments.data or data.folder
    if arguments.against:
        return compare(arguments.against, arguments.rows, arguments.case, arguments.cpu_time)
    earlier = saved_results(arguments.reuse)
    done = saved_results(arguments.save if arguments.resume else None)

    report = results.Report(arguments.save, arguments.verbose)
    report.results += done.values()
    start, broken = time.monotonic(), []
    for row in arguments.rows:
        print(f"{row} (at {time.monotonic() - start:.0f} s)", flush=True)
        try:
            for case in ROWS[row].cases():
                if re.search(arguments.case, case.name) and (row, case.name) not in done:
                    report.add(measure(row, case, arguments.peer, earlier))
        except Exception:  # one peer's failure should not cost the rest of a long run
            traceback.print_exc()
            broken.append(row)
    print(f"\nThe run took {time.monotonic() - start:.0f} s.")
    if data.missing:
        print(f"Skipped for want of data (see --data): {', '.join(sorted(data.missing))}")
    if broken:
        print(f"Cut short by an error: {', '.join(broken)}")
    return report.finish() or int(bool(broken))


if __name__ == "__main__":
    sys.exit(main())
