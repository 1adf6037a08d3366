/* Two counting sorts, by the higher row and then stably by the lower. */
#include "pairs.h"

#include <stdlib.h>

#include "probe.h"

#define WORK_A_PAIR 32 /* a scattered store costs about as much as this many coordinates */

static kd_status sort(const kd_pairs *pairs, int64_t n_rows, int64_t *by_high, int64_t *by_low,
                      int32_t *lows, intptr_t *sorted, kd_poll *poll) {
    const kd_pair *items = pairs->items;
    const int64_t count = pairs->count;
    for (int64_t i = 0; i < count; i++) {
        by_high[items[i].high + 1]++;
        by_low[items[i].low + 1]++;
        if (i % BLOCK == 0 && interrupted(poll, BLOCK * WORK_A_PAIR)) return KD_INTERRUPTED;
    }
    for (int64_t row = 1; row < n_rows; row++) {
        by_high[row] += by_high[row - 1];
        by_low[row] += by_low[row - 1];
    }
    for (int64_t i = 0; i < count; i++) {
        lows[by_high[items[i].high]++] = items[i].low;
        if (i % BLOCK == 0 && interrupted(poll, BLOCK * WORK_A_PAIR)) return KD_INTERRUPTED;
    }
    for (int64_t high = 0, i = 0; high < n_rows; high++) {
        if (interrupted(poll, (by_high[high] - i) * WORK_A_PAIR)) return KD_INTERRUPTED;
        for (const int64_t end = by_high[high]; i < end; i++) {
            intptr_t *pair = sorted + 2 * by_low[lows[i]]++;
            pair[0] = lows[i];
            pair[1] = (intptr_t)high;
        }
    }
    return KD_OK;
}

kd_status kd_sort_pairs(const kd_pairs *pairs, int64_t n_rows, int32_t *scratch, intptr_t *sorted,
                        kd_poll *poll) {
    int64_t *starts = calloc(2 * ((size_t)n_rows + 1), sizeof *starts);
    if (!starts) return KD_NO_MEMORY;
    kd_status status = sort(pairs, n_rows, starts, starts + n_rows + 1, scratch, sorted, poll);
    free(starts);
    return status;
}
