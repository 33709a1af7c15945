from by_rows import exp_of_difference, row_max, row_sum

from ascendviz import asc


@asc.jit
def take_in(peak, sums, factor, tile, scratch, rows, columns, pitch):
    """Bring each row's maximum and sum up to date. It needs 80 elements of scratch for each row.

    `tile` becomes exp(tile - new maximum), and `factor` becomes exp(old maximum - new maximum).
    """
    count, fresh, rest = 8 * rows, scratch, scratch[8 * ((rows + 7) // 8 * 8) :]
    row_max(fresh, tile, rest, rows, columns, pitch)
    asc.max(fresh, fresh, peak, count)
    asc.sub(factor, peak, fresh, count)
    asc.exp(factor, factor, count)
    asc.adds(peak, fresh, 0.0, count)
    exp_of_difference(tile, peak, rows, columns, pitch)
    row_sum(fresh, tile, rest, rows, columns, pitch)
    asc.mul(sums, sums, factor, count)
    asc.add(sums, sums, fresh, count)
