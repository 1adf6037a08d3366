# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""WAkNN's step: the effect of rescaling one feature, found without a new search."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint8_t

from fastkd._core.call cimport Call, new_call

import numpy as np

cdef enum:
    N_FACTORS = 5
    CANDIDATES_BETWEEN_CHECKS = 1 << 22

cdef double[N_FACTORS] FACTORS = [0.2, 0.8, 1.5, 2, 4]


cdef class Shortlists:
    """Each row's most similar other rows, and whether the best ``k`` of them support its class.

    Rows start at unit length, so ``similarities`` are their dot products with ``candidates``.
    Multiplying a feature by g adds (g^2 - 1) x y to a dot product and (g^2 - 1) y^2 to a
    candidate's squared length. A row's own length scales all of its similarities alike, and
    can be ignored. So only the rows that shortlist a holder of the feature are affected.
    """

    #: The number of rows whose class holds at least half the similarity of their k nearest.
    cdef readonly Py_ssize_t objective

    cdef Py_ssize_t k, unchecked_candidates
    cdef int32_t[:, ::1] candidates
    cdef double[:, ::1] dots
    cdef uint8_t[:, ::1] same_class  # whether the candidate has the row's class
    cdef uint8_t[::1] supported
    cdef double[::1] squared_lengths

    # The rows that shortlist row j are listers[first_lister[j]:first_lister[j + 1]].
    cdef Py_ssize_t[::1] first_lister
    cdef int32_t[::1] listers

    # The step under way: the feature's column, and each row's 1 / length under each factor.
    cdef double[::1] column
    cdef double[:, ::1] inverse_lengths
    cdef int32_t[::1] affected
    cdef uint8_t[::1] is_affected
    cdef double[::1] best
    cdef uint8_t[::1] best_same_class

    def __init__(self, candidates, similarities, labels, Py_ssize_t k):
        cdef Py_ssize_t n = len(labels), row, j
        self.k = k
        self.candidates = candidates.astype(np.int32)
        self.dots = similarities.copy()
        self.same_class = (labels[candidates] == labels[:, None]).view(np.uint8)
        self.supported = np.zeros(n, np.uint8)
        self.squared_lengths = np.ones(n)
        listed = candidates.ravel()
        self.first_lister = np.append(0, np.bincount(listed, minlength=n).cumsum())
        self.listers = np.empty(listed.size, np.int32)
        cdef Py_ssize_t[::1] next_lister = np.array(self.first_lister)
        self.column = np.zeros(n)
        self.inverse_lengths = np.ones((N_FACTORS, n))
        self.affected = np.empty(n + 1, np.int32)
        self.is_affected = np.zeros(n, np.uint8)
        self.best = np.empty(k)
        self.best_same_class = np.empty(k, np.uint8)
        cdef Call call = new_call(None)
        with nogil:
            for row in range(n):
                for j in range(self.candidates.shape[1]):
                    self.listers[next_lister[self.candidates[row, j]]] = <int32_t>row
                    next_lister[self.candidates[row, j]] += 1
                self.supported[row] = self._is_supported(row, 0)
                self.objective += self.supported[row]

    def step(self, const Py_ssize_t[::1] holders, const double[::1] values):
        """Try each factor on the feature that has these ``values`` in these rows.

        Applies and returns the first of those that raise the objective most, or returns 1.
        """
        cdef Py_ssize_t n_affected, i, trial, chosen = -1, gain, best_gain = 0
        cdef Call call = new_call(None)
        with nogil:
            n_affected = self._begin(holders, values)
            for trial in range(N_FACTORS):
                gain = self._gain(trial, n_affected, best_gain)
                if gain > best_gain:
                    chosen, best_gain = trial, gain
            if chosen >= 0:
                self._apply(chosen, n_affected, holders)
                self.objective += best_gain
            for i in range(holders.shape[0]):
                self.column[holders[i]] = 0
                self._set_inverse_lengths(holders[i])
        return 1.0 if chosen < 0 else FACTORS[chosen]

    cdef Py_ssize_t _begin(
        self, const Py_ssize_t[::1] holders, const double[::1] values
    ) noexcept nogil:
        """Load the column, list the rows that it affects, and count them."""
        cdef Py_ssize_t count = 0, i, j, row
        for i in range(holders.shape[0]):
            self.column[holders[i]] = values[i]
            self._set_inverse_lengths(holders[i])
            for j in range(self.first_lister[holders[i]], self.first_lister[holders[i] + 1]):
                row = self.listers[j]
                self.affected[count] = <int32_t>row
                count += not self.is_affected[row]
                self.is_affected[row] = True
        for i in range(count):
            self.is_affected[self.affected[i]] = False
        return count

    cdef Py_ssize_t _gain(
        self, Py_ssize_t trial, Py_ssize_t n_affected, Py_ssize_t to_beat
    ) except? -1 nogil:
        """The change in the objective, or a bound on it that does not exceed ``to_beat``."""
        # Only unsupported rows can gain. They are the minority, and often decide the matter.
        cdef Py_ssize_t gain = 0, i
        for i in range(n_affected):
            if not self.supported[self.affected[i]]:
                gain += self._is_supported(self.affected[i], trial)
        for i in range(n_affected):
            if gain <= to_beat:
                break
            if self.supported[self.affected[i]]:
                gain -= not self._is_supported(self.affected[i], trial)
        return gain

    cdef int _apply(
        self, Py_ssize_t trial, Py_ssize_t n_affected, const Py_ssize_t[::1] holders
    ) except -1 nogil:
        cdef Py_ssize_t i, j, row, other
        cdef double change = _change(trial)
        for i in range(n_affected):
            row = self.affected[i]
            self.supported[row] = self._is_supported(row, trial)
            for j in range(self.dots.shape[1]):
                other = self.candidates[row, j]
                self.dots[row, j] += change * self.column[row] * self.column[other]
        for i in range(holders.shape[0]):
            row = holders[i]
            self.squared_lengths[row] += change * self.column[row] * self.column[row]
        return 0

    cdef void _set_inverse_lengths(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t trial
        for trial in range(N_FACTORS):
            self.inverse_lengths[trial, row] = 1 / sqrt(
                self.squared_lengths[row] + _change(trial) * self.column[row] * self.column[row]
            )

    cdef bint _is_supported(self, Py_ssize_t row, Py_ssize_t trial) except -1 nogil:
        cdef Py_ssize_t k = self.k, found = 0, j, place, other
        cdef double *best = &self.best[0]
        cdef uint8_t *is_same_class = &self.best_same_class[0]
        cdef const uint8_t *same_class = &self.same_class[row, 0]
        cdef const int32_t *candidates = &self.candidates[row, 0]
        cdef const double *dots = &self.dots[row, 0]
        cdef const double *column = &self.column[0]
        cdef const double *inverse_lengths = &self.inverse_lengths[trial, 0]
        cdef double change = _change(trial) * column[row], entry = 0, own = 0, total = 0, similarity
        self.unchecked_candidates += self.dots.shape[1]
        if self.unchecked_candidates > CANDIDATES_BETWEEN_CHECKS:
            self.unchecked_candidates = 0
            with gil:
                PyErr_CheckSignals()
        # The candidates are nearly in order already, so insertion seldom moves anything.
        for j in range(self.dots.shape[1]):
            other = candidates[j]
            similarity = (dots[j] + change * column[other]) * inverse_lengths[other]
            if similarity > entry:
                place = min(found, k - 1)
                while place and best[place - 1] < similarity:
                    best[place], is_same_class[place] = best[place - 1], is_same_class[place - 1]
                    place -= 1
                best[place], is_same_class[place] = similarity, same_class[j]
                found += found < k
                if found == k:
                    entry = best[k - 1]
        for j in range(found):
            total += best[j]
            own += best[j] * is_same_class[j]
        return own > 0 and 2 * own >= total


cdef inline double _change(Py_ssize_t trial) noexcept nogil:
    return FACTORS[trial] * FACTORS[trial] - 1
