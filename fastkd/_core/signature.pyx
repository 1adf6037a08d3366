"""A hash of the sources that this build was made from, which setup.py computes."""

cdef extern from *:
    const unsigned long long KD_SOURCE_HASH

SOURCE_HASH = KD_SOURCE_HASH
