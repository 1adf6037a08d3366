# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Numbering distinct values in order of first appearance, by hashing.

Both functions write each value's number into ``out``, and return each number's first row.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

import numpy as np

cdef uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15ULL

cdef enum:
    FIRST_BITS = 10
    SLOTS_A_VALUE = 4  # so that a search seldom passes a slot, which would be a mispredicted branch


def number_objects(list items, int32_t[::1] out):
    """Values are the same if they are equal."""
    cdef dict numbers = {}
    cdef list first_rows = []
    cdef Py_ssize_t row
    for row in range(min(len(items), len(out))):
        number = numbers.get(items[row])
        if number is None:
            number = numbers[items[row]] = len(first_rows)
            first_rows.append(row)
        out[row] = number
    return np.array(first_rows, np.intp)


def number_bytes(const uint8_t[:, ::1] values, int32_t[::1] out):
    """Each row of ``values`` is the bytes of one."""
    cdef Py_ssize_t n_rows = min(len(values), len(out)), row = 0
    cdef HashTable table = HashTable(FIRST_BITS)
    while True:
        with nogil:
            row = table.number(&values[0, 0], values.shape[1], row, n_rows, &out[0])
        if row == n_rows:
            return np.asarray(table.first_rows[: table.count])
        table = table.grown()


@cython.final
cdef class HashTable:
    """Open addressing. A slot holds a value's number plus one, or 0 if it is empty."""

    cdef int bits
    cdef Py_ssize_t count
    cdef uint32_t[::1] slots
    cdef uint64_t[::1] hashes
    cdef Py_ssize_t[::1] first_rows

    def __cinit__(self, int bits):
        self.bits = bits
        self.slots = np.zeros(<Py_ssize_t>1 << bits, np.uint32)
        self.hashes = np.empty(len(self.slots) // SLOTS_A_VALUE, np.uint64)
        self.first_rows = np.empty(len(self.hashes), np.intp)

    cdef HashTable grown(self):
        cdef HashTable larger = HashTable(self.bits + 2)
        cdef Py_ssize_t number, slot
        for number in range(self.count):
            slot = self.hashes[number] >> 64 - larger.bits
            while larger.slots[slot]:
                slot = (slot + 1) & (larger.slots.shape[0] - 1)
            larger.add(slot, self.hashes[number], self.first_rows[number])
        return larger

    cdef inline void add(self, Py_ssize_t slot, uint64_t hashed, Py_ssize_t row) noexcept nogil:
        self.hashes[self.count], self.first_rows[self.count] = hashed, row
        self.count += 1
        self.slots[slot] = self.count

    cdef Py_ssize_t number(
        self, const uint8_t *values, Py_ssize_t size, Py_ssize_t start, Py_ssize_t stop,
        int32_t *out,
    ) noexcept nogil:
        """Returns ``stop``, or the row at which the table is full."""
        cdef Py_ssize_t row, slot, number
        cdef const uint8_t *value
        cdef uint64_t hashed
        for row in range(start, stop):
            value = values + row * size
            hashed = hash_bytes(value, size)
            slot = hashed >> 64 - self.bits
            while True:
                if self.slots[slot] == 0:
                    if self.count == self.hashes.shape[0]:
                        return row
                    self.add(slot, hashed, row)
                number = self.slots[slot] - 1
                if self.hashes[number] == hashed and (
                    size <= 8
                    or not memcmp(value, values + self.first_rows[number] * size, size)
                ):
                    break
                slot = (slot + 1) & (self.slots.shape[0] - 1)
            out[row] = <int32_t>number
        return stop


cdef inline uint64_t hash_bytes(const uint8_t *value, Py_ssize_t size) noexcept nogil:
    """One-to-one for values of one size, up to 8 bytes."""
    cdef uint64_t hashed = 0, word = 0
    cdef Py_ssize_t i
    if size < 8:
        for i in range(size):
            word = word << 8 | value[i]
        return mix(word)
    for i in range(0, size - 8, 8):
        memcpy(&word, value + i, 8)
        hashed = mix(hashed ^ word)
    memcpy(&word, value + size - 8, 8)
    return mix(hashed ^ word)


cdef inline uint64_t mix(uint64_t word) noexcept nogil:
    return (word ^ word >> 32) * GOLDEN_RATIO
