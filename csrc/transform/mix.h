/* out = points @ matrix for a square matrix, with each sum taken in axis order. */

#define MIX_ROWS 4
#define MIX_VECTORS 2
#define MIX_COLUMNS (MIX_VECTORS * VEC_LANES)

/* Beyond the last of `count` rows, the tile repeats that row. */
INLINE void mix_tile(const double *points, int64_t count, int64_t dims, const double *columns,
                     double *out) {
    vec sums[MIX_ROWS][MIX_VECTORS];
    int64_t starts[MIX_ROWS];
    UNROLL
    for (int i = 0; i < MIX_ROWS; i++) {
        starts[i] = MIN(i, count - 1) * dims;
        for (int v = 0; v < MIX_VECTORS; v++) sums[i][v] = vec_splat(0);
    }
    for (int64_t axis = 0; axis < dims; axis++) {
        UNROLL
        for (int i = 0; i < MIX_ROWS; i++) {
            vec x = vec_splat(points[starts[i] + axis]);
            UNROLL
            for (int v = 0; v < MIX_VECTORS; v++) {
                vec weights = vec_load(columns + axis * dims + v * VEC_LANES);
                sums[i][v] = vec_add(sums[i][v], vec_mul(x, weights));
            }
        }
    }
    UNROLL
    for (int i = 0; i < MIX_ROWS; i++)
        for (int v = 0; v < MIX_VECTORS; v++)
            vec_store(out + starts[i] + v * VEC_LANES, sums[i][v]);
}

KERNEL void mix_axes(const double *points, int64_t count, int64_t dims, const double *matrix,
                     double *out) {
    if (dims < MIX_COLUMNS) {
        for (int64_t start = 0; start < count * dims; start += dims)
            for (int64_t j = 0; j < dims; j++) {
                double sum = 0;
                for (int64_t axis = 0; axis < dims; axis++)
                    sum += points[start + axis] * matrix[axis * dims + j];
                out[start + j] = sum;
            }
        return;
    }
    /* A strip of the matrix serves every point while it is in cache. The last strip overlaps. */
    for (int64_t next = 0; next < dims; next += MIX_COLUMNS) {
        int64_t j = MIN(next, dims - MIX_COLUMNS);
        for (int64_t i = 0; i < count; i += MIX_ROWS)
            mix_tile(points + i * dims, count - i, dims, matrix + j, out + i * dims + j);
    }
}
