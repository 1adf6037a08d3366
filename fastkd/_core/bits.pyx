"""The engine for rows of bits, which are packed as `np.packbits` packs them."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE
from libc.stdint cimport int64_t, uint8_t

from fastkd._core.call cimport Call, address, kd_poll, kd_status, new_call, share_isa
from fastkd._core.question cimport Question, kd_question

import numpy as np

share_isa()


cdef extern from "bits/bits.h" nogil:
    const int64_t KD_MOST_BITS
    ctypedef enum kd_bit_formula:
        KD_DIFFERING_BITS, KD_BIT_HAMMING, KD_JACCARD, KD_DICE, KD_ROGERS_TANIMOTO
        KD_RUSSELL_RAO, KD_SOKAL_SNEATH, KD_YULE
    ctypedef struct kd_bit_rows:
        const uint8_t *bytes
        int64_t count, n_bits
    ctypedef struct kd_bit_index:
        int64_t n_rows, n_bits

    size_t kd_bits_place(kd_bit_index *index, const kd_bit_rows *rows, void *memory)
    kd_status kd_bits_fill(kd_bit_index *index, const kd_bit_rows *rows, kd_poll *poll)
    kd_status kd_bits_copy_rows(const kd_bit_index *index, uint8_t *bytes, kd_poll *poll)
    kd_status kd_bits_search(
        const kd_bit_index *index, kd_bit_formula formula, const kd_question *question,
        const kd_bit_rows *queries, int64_t start, int64_t stop, kd_poll *poll,
    )


cdef dict FORMULAS = {
    "differing bits": KD_DIFFERING_BITS,
    "packed hamming": KD_BIT_HAMMING,
    "jaccard": KD_JACCARD,
    "dice": KD_DICE,
    "rogerstanimoto": KD_ROGERS_TANIMOTO,
    "russellrao": KD_RUSSELL_RAO,
    "sokalsneath": KD_SOKAL_SNEATH,
    "yule": KD_YULE,
}


cdef kd_bit_rows bit_rows_of(packed, int64_t n_bits) except *:
    cdef int64_t count = len(packed)
    return kd_bit_rows(<uint8_t *>address(packed, count * ((n_bits + 7) // 8)), count, n_bits)


@cython.final
cdef class BitsCore:
    """Owns a copy of the rows."""

    cdef kd_bit_index index
    cdef kd_bit_formula formula
    cdef object memory

    def __cinit__(self, packed, int64_t n_bits, str formula, poll):
        if not 0 < n_bits <= KD_MOST_BITS:
            raise ValueError(f"a row may have from 1 to {KD_MOST_BITS:,} bits, got {n_bits:,}")
        self.formula = FORMULAS[formula]
        cdef kd_bit_rows rows = bit_rows_of(packed, n_bits)
        self.memory = np.empty(kd_bits_place(&self.index, &rows, NULL), np.uint8)
        kd_bits_place(&self.index, &rows, address(self.memory, len(self.memory)))
        cdef Call call = new_call(poll)
        cdef kd_status status
        with nogil:
            status = kd_bits_fill(&self.index, &rows, &call.poll)
        call.check(status)

    def packed(self):
        packed = np.empty((self.index.n_rows, (self.index.n_bits + 7) // 8), np.uint8)
        cdef uint8_t *start = <uint8_t *>address(packed, packed.nbytes, PyBUF_WRITABLE)
        cdef Call call = new_call(None)
        cdef kd_status status
        with nogil:
            status = kd_bits_copy_rows(&self.index, start, &call.poll)
        call.check(status)
        return packed

    def search(self, Question question, queries, int64_t start, int64_t stop, poll):
        cdef kd_bit_rows rows = bit_rows_of(queries, self.index.n_bits)
        cdef kd_question asked = question.resolve(
            self.index.n_rows, rows.n_bits, rows.count, start, stop
        )
        cdef Call call = new_call(poll)
        cdef kd_status status
        with nogil:
            status = kd_bits_search(
                &self.index, self.formula, &asked, &rows, start, stop, &call.poll
            )
        call.check(status)
