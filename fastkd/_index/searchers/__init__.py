"""Searchers that wrap other searchers, each to add one thing."""
