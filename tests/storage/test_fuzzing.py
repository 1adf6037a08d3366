"""A short, seeded run of the loader's fuzzer. ``$FASTKD_FUZZ`` replaces its arguments."""

import os
import re
import subprocess
import sys
from pathlib import Path

import fastkd

FUZZER = Path(__file__).parents[2] / "tools" / "fuzz_files.py"


def test_no_file_crashes_the_process():
    arguments = os.environ.get("FASTKD_FUZZ", "--cases 250").split()
    env = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(Path(fastkd.__file__).parents[1]), *sys.path]),
    }
    run = subprocess.run(
        [sys.executable, FUZZER, *arguments], env=env, capture_output=True, text=True
    )
    # Text mode has put each case's number on a line, and any report follows the last.
    last_case = re.split(r"^(?=case \d+$)", run.stderr, flags=re.MULTILINE)[-1]
    assert run.returncode == 0, last_case[:4000]
    print(run.stdout)
    answered, loaded, refused = map(int, re.findall(r"\d+", run.stdout))
    assert answered > loaded > refused / 4 > 0  # or else the damage reaches too little
