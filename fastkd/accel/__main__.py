"""Run a script or a module, with the searches of scikit-learn and SciPy on fastkd."""

import argparse
import os
import runpy
import sys

from fastkd.accel import install


def main() -> None:
    """Run the program as ``python`` would, with its own arguments and exit status."""
    parser = argparse.ArgumentParser(
        prog="python -m fastkd.accel",
        usage="%(prog)s [-v] (script.py | -m module) [argument ...]",
        description=__doc__,
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="say what ran where")
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the program and its arguments")
    options = parser.parse_args()
    if not options.command:
        parser.error("give a script, or -m and a module")
    program = options.command[0]
    if not (options.is_module or os.path.exists(program)):
        parser.error(f"cannot open {program!r}: no such file")

    install(verbose=options.verbose)
    sys.argv = options.command
    if options.is_module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(program))
    runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()
