#!/usr/bin/env bash
# Runs the tests with the oldest release that pyproject.toml allows of each package that fastkd
# requires or works with.
#
#   tools/floors.sh [pytest arguments]
#
# Needs a checkout that is built in place, and Python 3.11, for which those releases have wheels.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=build/floors

python3 -m venv --clear $venv
$venv/bin/python - >$venv/requirements.txt <<'END'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
for extra, requirements in {"": project["dependencies"], **project["optional-dependencies"]}.items():
    if extra not in ("bench", "lint", "test", "tools"):
        print("\n".join(requirements).replace(">=", "=="))
END
$venv/bin/pip install -q -r $venv/requirements.txt hypothesis pytest pytest-xdist
PYTHONPATH=$PWD $venv/bin/python -m pytest "$@"
