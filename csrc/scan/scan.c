/* The choice of the scan's kernels by instruction set. */
#include <math.h>

#include "base/dispatch.h"
#include "scan/scan.h"

KERNELS_BY_ISA(kernels, kd_scan);

size_t kd_screen_plan(kd_screen *screen, kd_norm norm, kd_layout layout) {
    screen->isa = kd_isa_in_use();
    return kernels[screen->isa]->plan(screen, norm, layout);
}

kd_status kd_screen_fit(kd_screen *screen, void *memory, const float *components) {
    kernels[screen->isa]->place(screen, memory);
    return kernels[screen->isa]->fit(screen, components);
}

kd_status kd_screen_fill(const kd_screen *screen, int64_t start, int64_t stop,
                         kd_rounding *rounding) {
    return kernels[screen->isa]->fill(screen, start, stop, rounding);
}

void kd_screen_finish(kd_screen *screen, kd_rounding rounding) {
    /* The row's projection and the query's each have that error. */
    screen->tiled.error = rounding.tiled + 2 * screen->projection_error / screen->tiled.step;
    screen->by_row.error = rounding.by_row;
    kd_lengths *lengths = screen->lengths;
    for (int64_t i = 1, j = screen->tiled.n_blocks - 2; screen->order && j >= 0; i++, j--) {
        lengths[i].shortest = MIN(lengths[i].shortest, lengths[i - 1].shortest);
        lengths[j].longest = MAX(lengths[j].longest, lengths[j + 1].longest);
    }
}

static bool has_sound_grid(const kd_codes *codes) {
    for (int64_t axis = 0; axis < codes->dims; axis++)
        if (!isfinite(codes->centre[axis])) return false;
    return isnormal(codes->step) && codes->step > 0 && isfinite(codes->stretch) &&
           codes->stretch >= 0 && codes->error >= 0;
}

bool kd_screen_restore(kd_screen *screen, void *memory) {
    const kd_codes *codes = &screen->tiled;
    kernels[screen->isa]->place(screen, memory);
    for (int64_t i = 0; i < codes->n_blocks; i++)
        if (codes->first_places[i * codes->scatter % codes->n_blocks] != i * KD_CODE_BLOCK)
            return false;
    return has_sound_grid(codes) && (!screen->n_components || has_sound_grid(&screen->by_row));
}

kd_status kd_principal_components(const kd_rows *rows, int64_t count, float *components,
                                  double *passing, kd_poll *poll) {
    return kernels[kd_isa_in_use()]->components(rows, count, components, passing, poll);
}

kd_status kd_scan_pairs(const kd_screen *screen, const kd_shortlists *lists, kd_blocks earlier,
                        kd_blocks later, kd_poll *poll) {
    return kernels[screen->isa]->pairs(screen, lists, earlier, later, poll);
}

kd_status kd_scan_inspect(const kd_points *points, int *has_tiny) {
    return kernels[kd_isa_in_use()]->inspect(points, has_tiny);
}

kd_status kd_scan_search(const kd_rows *rows, const kd_screen *screen, const kd_shortlists *lists,
                         const kd_question *question, const kd_points *queries, int64_t start,
                         int64_t stop, kd_poll *poll) {
    kd_isa isa = screen ? screen->isa : kd_isa_in_use();
    return kernels[isa]->search(rows, screen, lists, question, queries, start, stop, poll);
}
