"""The benchmark rows. Every module here is loaded, and those not named below run last."""

ORDER = ("tree", "learning", "radius", "dimensions", "metrics", "refinements")
