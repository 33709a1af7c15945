#include "copies.h"

// A row is a repeat, and a strip is 64 columns. A spread tensor has a block for each row, which
// holds 8 copies of the row's number. `scratch` needs 65 elements for each row, and 8 more.
using Floats = LocalTensor<float>;

__aicore__ inline void RowMax(Floats spread, Floats tile, Floats scratch, int32_t rows,
                              int32_t columns, int32_t pitch) {
    uint8_t step = pitch / 8;
    int32_t lanes = Smaller(64, columns);
    Floats perRow = scratch[64 * rows];
    Adds(scratch, tile, 0.0f, lanes, rows, {1, 1, 8, step});
    for (int32_t left = 64; left < columns; left += 64)
        Max(scratch, scratch, tile[left], Smaller(64, columns - left), rows, {1, 1, 1, 8, 8, step});
    WholeReduceMax(perRow, scratch, lanes, rows, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
    Brcb(spread, perRow, (rows + 7) / 8, {1, 8});
}

__aicore__ inline void RowSum(Floats spread, Floats tile, Floats scratch, int32_t rows,
                              int32_t columns, int32_t pitch) {
    uint8_t step = pitch / 8;
    int32_t lanes = Smaller(64, columns);
    Floats perRow = scratch[64 * rows];
    Adds(scratch, tile, 0.0f, lanes, rows, {1, 1, 8, step});
    for (int32_t left = 64; left < columns; left += 64)
        Add(scratch, scratch, tile[left], Smaller(64, columns - left), rows, {1, 1, 1, 8, 8, step});
    WholeReduceSum(perRow, scratch, lanes, rows, 1, 1, 8);
    Brcb(spread, perRow, (rows + 7) / 8, {1, 8});
}

// tile = exp(tile - each row's number).
__aicore__ inline void ExpOfDifference(Floats tile, Floats spread, int32_t rows, int32_t columns,
                                       int32_t pitch) {
    uint8_t step = pitch / 8;
    for (int32_t left = 0; left < columns; left += 64) {
        int32_t lanes = Smaller(64, columns - left);
        Sub(tile[left], tile[left], spread, lanes, rows, {1, 1, 0, step, step, 1});
        Exp(tile[left], tile[left], lanes, rows, {1, 1, step, step});
    }
}
