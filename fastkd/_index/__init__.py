"""Searching: the protocol, the batch loop, the engines and the metrics."""
