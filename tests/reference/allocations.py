"""Measuring the memory that NumPy and Python allocate for a job."""

import tracemalloc


def peak_bytes(job):
    """The result of ``job()``, and the most memory that it held at once."""
    tracemalloc.start()
    try:
        return job(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
