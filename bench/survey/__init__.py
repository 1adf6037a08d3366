"""Random jobs that nobody tuned for. Run ``python -m bench.survey --help``."""
