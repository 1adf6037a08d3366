"""Benchmarks of fastkd beside its peers. Run ``python -m bench --help``."""

import os

# Thread pools read these once, when their library loads, so this must precede every import.
for _pool in ("OMP", "OPENBLAS", "MKL", "RAYON"):
    os.environ[f"{_pool}_NUM_THREADS"] = "1"
