from copies import smaller

from ascendviz import asc

# A row is a repeat, and a *strip* is 64 columns. A *spread* tensor has a block for each row, which
# holds 8 copies of the row's number. `scratch` needs 65 elements for each row, and 8 more.


@asc.jit
def row_max(spread, tile, scratch, rows, columns, pitch):
    step, lanes, per_row = pitch // 8, smaller(64, columns), scratch[64 * rows :]
    asc.adds(scratch, tile, 0.0, lanes, rows, asc.UnaryRepeatParams(1, 1, 8, step))
    fold = asc.BinaryRepeatParams(1, 1, 1, 8, 8, step)
    for left in range(64, columns, 64):
        asc.max(scratch, scratch, tile[left:], smaller(64, columns - left), rows, fold)
    asc.whole_reduce_max(per_row, scratch, lanes, rows, 1, 1, 8, asc.ReduceOrder.ORDER_ONLY_VALUE)
    asc.brcb(spread, per_row, (rows + 7) // 8, asc.BrcbRepeatParams(1, 8))


@asc.jit
def row_sum(spread, tile, scratch, rows, columns, pitch):
    step, lanes, per_row = pitch // 8, smaller(64, columns), scratch[64 * rows :]
    asc.adds(scratch, tile, 0.0, lanes, rows, asc.UnaryRepeatParams(1, 1, 8, step))
    fold = asc.BinaryRepeatParams(1, 1, 1, 8, 8, step)
    for left in range(64, columns, 64):
        asc.add(scratch, scratch, tile[left:], smaller(64, columns - left), rows, fold)
    asc.whole_reduce_sum(per_row, scratch, lanes, rows, 1, 1, 8)
    asc.brcb(spread, per_row, (rows + 7) // 8, asc.BrcbRepeatParams(1, 8))


@asc.jit
def exp_of_difference(tile, spread, rows, columns, pitch):
    """tile = exp(tile - each row's number)."""
    step = pitch // 8
    with_spread = asc.BinaryRepeatParams(1, 1, 0, step, step, 1)
    for left in range(0, columns, 64):
        strip, lanes = tile[left:], smaller(64, columns - left)
        asc.sub(strip, strip, spread, lanes, rows, with_spread)
        asc.exp(strip, strip, lanes, rows, asc.UnaryRepeatParams(1, 1, step, step))
