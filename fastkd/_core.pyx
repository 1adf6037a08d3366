"""The binding: take buffers, release the GIL, call C, and turn a status into an exception."""

include "_binding.pxi"
include "_question.pxi"
include "_tree.pxi"
include "_kdtree.pxi"
include "_scan.pxi"
include "_sparse.pxi"
include "_transforms.pxi"
