# cython: boundscheck=False, wraparound=False, initializedcheck=False, cdivision=True
"""FCNN's rounds for rows that lie along a line, as they do when one column is a timestamp.

There the chosen rows, the sites, spread as a frontier that moves by a few rows a round, and each
new site becomes the owner of the rows beyond it. Telling each of those rows would take quadratic
time. So the rows hang from a binary tree of boxes, and a box that lies far from the sites is closed:
it only lists the sites that may own a row in it. It is opened, for good, once it may hold a site's
choice, which is the nearest row of another label among those that the site owns.

A value is a squared distance, summed in axis order as a search sums it. The caller makes sure that
no square leaves float64's range.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport intptr_t
from libc.stdlib cimport calloc, free, realloc

from fastkd._core.call cimport Call, new_call
from fastkd._core.tree cimport TreeCore

import numpy as np

cdef enum:
    LEAF_ROWS = 16
    MIXED = -1  # the label of a box whose rows differ in theirs
    NO_ROW = -1

cdef struct Box:
    bint is_open
    bint may_be_chosen  # whether a row in it may yet be its owner's choice
    double bound  # no row in it has a larger value from its owner
    intptr_t label
    intptr_t *sites  # of a closed box, in the order in which they were added
    intptr_t n_sites, capacity


@cython.final
cdef class Frontier:
    """Starts without sites. The tree, which holds `points`, only puts near rows side by side."""

    cdef intptr_t n_rows, n_leaves, dims
    # These go by row. Owners and values are known only in open leaves.
    cdef const double[:, ::1] points
    cdef const intptr_t[::1] labels
    cdef intptr_t[::1] owners, choices
    cdef double[::1] values, choice_values
    cdef intptr_t[::1] rows  # in the order of the leaves
    # Box i has the children 2i and 2i + 1, and the leaves start at n_leaves. Where the rows run
    # out, boxes are empty, with edges that put them infinitely far from everything.
    cdef Box *boxes
    cdef double[:, ::1] lows, highs
    # In the round at hand: the sites that have a choice, and the closed boxes still to consider.
    cdef intptr_t[::1] choosers, waiting
    cdef intptr_t n_choosers, n_waiting

    def __cinit__(self, TreeCore tree not None, points, labels):
        cdef Call call = new_call(None)
        self.n_rows, self.dims = points.shape
        if not tree.tree.n_rows == self.n_rows == len(labels):
            raise ValueError("the tree, the points and the labels differ in their rows")
        self.points, self.labels = np.ascontiguousarray(points, np.float64), labels.astype(np.intp)
        self.owners, self.choices, self.rows = np.full((3, self.n_rows), NO_ROW, np.intp)
        self.choosers, self.waiting = np.empty((2, self.n_rows), np.intp)
        self.values, self.choice_values = np.full((2, self.n_rows), np.inf)
        self.n_leaves = 1
        while self.n_leaves * LEAF_ROWS < self.n_rows:
            self.n_leaves *= 2
        self.lows = np.full((2 * self.n_leaves, self.dims), np.inf)
        self.highs = np.negative(self.lows)
        self.boxes = <Box *>calloc(2 * self.n_leaves, sizeof(Box))
        if self.boxes == NULL:
            raise MemoryError
        cdef intptr_t place
        for place in range(self.n_rows):
            self.rows[place] = tree.tree.rows[place]
            self.enclose(self.n_leaves + place // LEAF_ROWS, self.rows[place])
            PyErr_CheckSignals()

    def __dealloc__(self):
        cdef intptr_t box
        for box in range(2 * self.n_leaves if self.boxes else 0):
            free(self.boxes[box].sites)
        free(self.boxes)

    def next_round(self, const intptr_t[::1] sites):
        """Add these sites in order, and return every site's choice, ascending."""
        cdef Call call = new_call(None)
        cdef intptr_t i
        for i in range(len(sites)):
            if not 0 <= sites[i] < self.n_rows:
                raise IndexError(f"there is no row {sites[i]}")
            with nogil:
                self.claim(1, sites[i])
            PyErr_CheckSignals()
        self.n_choosers = self.n_waiting = 0
        with nogil:
            self.choose_in_open_boxes(1)
        # The deepest boxes lie nearest the frontier, and their rows may spare opening the others.
        np.asarray(self.waiting[: self.n_waiting]).sort()
        for i in reversed(range(self.n_waiting)):
            with nogil:
                self.choose_in_closed_box(self.waiting[i])
            PyErr_CheckSignals()
        chosen = np.empty(self.n_choosers, np.intp)
        cdef intptr_t[::1] out = chosen
        for i in range(self.n_choosers):
            out[i] = self.choices[self.choosers[i]]
            self.choices[self.choosers[i]], self.choice_values[self.choosers[i]] = NO_ROW, INFINITY
        chosen.sort()
        return chosen

    cdef inline intptr_t start(self, intptr_t leaf) noexcept nogil:
        return (leaf - self.n_leaves) * LEAF_ROWS

    cdef inline intptr_t stop(self, intptr_t leaf) noexcept nogil:
        return min(self.start(leaf) + LEAF_ROWS, self.n_rows)

    cdef void enclose(self, intptr_t box, intptr_t row) noexcept nogil:
        """Add a row to the edges and labels of a leaf and of the boxes above it."""
        cdef intptr_t axis
        while box:
            if self.lows[box, 0] == INFINITY:
                self.boxes[box].label, self.boxes[box].bound = self.labels[row], INFINITY
            elif self.boxes[box].label != self.labels[row]:
                self.boxes[box].label = MIXED
            for axis in range(self.dims):
                self.lows[box, axis] = min(self.lows[box, axis], self.points[row, axis])
                self.highs[box, axis] = max(self.highs[box, axis], self.points[row, axis])
            box //= 2

    # As rounding is monotonic, the values of a box's corners bound its rows' to the last bit.

    cdef inline double value(self, intptr_t site, intptr_t row) noexcept nogil:
        cdef double total = 0, gap
        cdef intptr_t axis
        for axis in range(self.dims):
            gap = self.points[row, axis] - self.points[site, axis]
            total += gap * gap
        return total

    cdef inline double least_value(self, intptr_t site, intptr_t box) noexcept nogil:
        cdef double total = 0, x, gap
        cdef intptr_t axis
        for axis in range(self.dims):
            x = self.points[site, axis]
            gap = max(self.lows[box, axis] - x, x - self.highs[box, axis], 0)
            total += gap * gap
        return total

    cdef inline double greatest_value(self, intptr_t site, intptr_t box) noexcept nogil:
        cdef double total = 0, x, gap
        cdef intptr_t axis
        for axis in range(self.dims):
            x = self.points[site, axis]
            gap = max(self.highs[box, axis] - x, x - self.lows[box, axis])
            total += gap * gap
        return total

    cdef bint is_nearer_throughout(self, intptr_t site, intptr_t other, intptr_t box) noexcept nogil:
        """Whether every point of the box has a strictly smaller value from `site` than `other`.

        The difference of the two values is linear, so it is least at a corner. Rounding, here and
        in the values, changes it by under 3 (dims + 4) 2^-53 times the sum of the values.
        """
        cdef double lead = 0, a, b, corner
        cdef intptr_t axis
        for axis in range(self.dims):
            a, b = self.points[site, axis], self.points[other, axis]
            corner = self.lows[box, axis] if a > b else self.highs[box, axis]
            lead += (a - b) * ((corner - a) + (corner - b))
        return lead > 0 and lead > (self.dims + 4) * 2.0**-50 * (
            self.greatest_value(site, box) + self.greatest_value(other, box)
        )

    cdef int claim(self, intptr_t box, intptr_t site) except -1 nogil:
        """Give a new site the rows of a box that are strictly nearer to it than to their owners."""
        cdef Box *this = &self.boxes[box]
        cdef Box *children
        cdef intptr_t place, row
        cdef double value = self.least_value(site, box)
        if value >= this.bound:
            return 0
        if not this.is_open:
            if value > 0:
                return self.list_site(box, site)
            self.open(box)
        if box < self.n_leaves:
            self.claim(2 * box, site)
            self.claim(2 * box + 1, site)
            children = &self.boxes[2 * box]
            this.bound = max(children[0].bound, children[1].bound)
            this.may_be_chosen = children[0].may_be_chosen or children[1].may_be_chosen
            return 0
        this.bound, this.may_be_chosen = 0, True
        for place in range(self.start(box), self.stop(box)):
            row = self.rows[place]
            value = self.value(site, row)
            if value < self.values[row]:
                self.owners[row], self.values[row] = site, value
            this.bound = max(this.bound, self.values[row])
        return 0

    cdef int list_site(self, intptr_t box, intptr_t site) except -1 nogil:
        """Add a site to a closed box's list, and drop those that it leaves without a row there."""
        cdef Box *this = &self.boxes[box]
        cdef intptr_t i, kept = 0
        cdef void *grown
        for i in range(this.n_sites):
            if self.is_nearer_throughout(this.sites[i], site, box):
                return 0
        if this.n_sites == this.capacity:
            grown = realloc(this.sites, (2 * this.capacity + 2) * sizeof(intptr_t))
            if grown == NULL:
                raise MemoryError
            this.sites, this.capacity = <intptr_t *>grown, 2 * this.capacity + 2
        for i in range(this.n_sites):
            this.sites[kept] = this.sites[i]
            kept += not self.is_nearer_throughout(site, this.sites[i], box)
        this.sites[kept], this.n_sites = site, kept + 1
        this.bound = min(this.bound, self.greatest_value(site, box))
        this.may_be_chosen |= this.label != self.labels[site]
        return 0

    cdef int open(self, intptr_t box) except -1 nogil:
        """Pass a closed box's sites on to its children, or to its rows."""
        cdef Box *this = &self.boxes[box]
        cdef intptr_t i
        this.is_open, this.bound = True, INFINITY
        for i in range(this.n_sites):
            self.claim(box, this.sites[i])
        free(this.sites)
        this.sites = NULL
        return 0

    cdef bint choose_in_leaf(self, intptr_t leaf) noexcept nogil:
        """Let the owners of an open leaf's rows choose them, and say whether any row is wrong."""
        cdef intptr_t place, row, site
        cdef double value
        cdef bint any_wrong = False
        for place in range(self.start(leaf), self.stop(leaf)):
            row = self.rows[place]
            site, value = self.owners[row], self.values[row]
            # Choosing a row that coincides with its owner would change nothing.
            if self.labels[row] == self.labels[site] or value == 0:
                continue
            any_wrong = True
            if self.choices[site] == NO_ROW:
                self.choosers[self.n_choosers] = site
                self.n_choosers += 1
            if value < self.choice_values[site] or (
                value == self.choice_values[site] and row < self.choices[site]
            ):
                self.choices[site], self.choice_values[site] = row, value
        return any_wrong

    cdef bint choose_in_open_boxes(self, intptr_t box) noexcept nogil:
        """Choose in the open leaves below a box, put its closed boxes in waiting, and say whether
        a row in it may yet be chosen."""
        cdef Box *this = &self.boxes[box]
        if not this.may_be_chosen:
            return False
        if not this.is_open:
            self.waiting[self.n_waiting] = box
            self.n_waiting += 1
        elif box < self.n_leaves:
            this.may_be_chosen = self.choose_in_open_boxes(2 * box)
            this.may_be_chosen |= self.choose_in_open_boxes(2 * box + 1)
        else:
            this.may_be_chosen = self.choose_in_leaf(box)
        return this.may_be_chosen

    cdef int choose_in_closed_box(self, intptr_t box) except -1 nogil:
        """Open a box, nearest part first, as far as it may hold a better choice for some site."""
        cdef Box *this = &self.boxes[box]
        cdef intptr_t i, site, nearer
        for i in range(this.n_sites):
            site = this.sites[i]
            if this.label == self.labels[site]:
                continue
            if self.least_value(site, box) > self.choice_values[site]:
                continue
            self.open(box)
            if box >= self.n_leaves:
                self.choose_in_leaf(box)
                break
            nearer = 2 * box + (self.least_value(site, 2 * box + 1) < self.least_value(site, 2 * box))
            self.choose_in_closed_box(nearer)
            self.choose_in_closed_box(nearer ^ 1)
            break
        return 0
