#include "by_rows.h"

// Brings each row's maximum and sum up to date. It needs 80 elements of scratch for each row.
// `tile` becomes exp(tile - new maximum), and `factor` becomes exp(old maximum - new maximum).
__aicore__ inline void TakeIn(Floats peak, Floats sums, Floats factor, Floats tile, Floats scratch,
                              int32_t rows, int32_t columns, int32_t pitch) {
    int32_t count = 8 * rows;
    Floats fresh = scratch, rest = scratch[8 * ((rows + 7) / 8 * 8)];
    RowMax(fresh, tile, rest, rows, columns, pitch);
    Max(fresh, fresh, peak, count);
    Sub(factor, peak, fresh, count);
    Exp(factor, factor, count);
    Adds(peak, fresh, 0.0f, count);
    ExpOfDifference(tile, peak, rows, columns, pitch);
    RowSum(fresh, tile, rest, rows, columns, pitch);
    Mul(sums, sums, factor, count);
    Add(sums, sums, fresh, count);
}
