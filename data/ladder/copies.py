from ascendviz import asc


@asc.jit
def smaller(a, b):
    return a if a < b else b


@asc.jit
def load(tile, address, rows, columns, gm_pitch, ub_pitch):
    """Copy a rectangle from GM to UB. Pitches count elements; the one in UB is whole blocks."""
    gm, size = asc.GlobalTensor(), tile.dtype.sizeof()
    gm.set_global_buffer(address)
    gm_gap, ub_gap = (gm_pitch - columns) * size, (ub_pitch - columns) * size // 32
    bursts = asc.DataCopyExtParams(rows, columns * size, gm_gap, ub_gap)
    asc.data_copy_pad(tile, gm, bursts, asc.DataCopyPadExtParams(tile.dtype))


@asc.jit
def store(address, tile, rows, columns, gm_pitch, ub_pitch):
    """Copy a rectangle from UB to GM."""
    gm, size = asc.GlobalTensor(), tile.dtype.sizeof()
    gm.set_global_buffer(address)
    gm_gap, ub_gap = (gm_pitch - columns) * size, (ub_pitch - columns) * size // 32
    asc.data_copy_pad(gm, tile, asc.DataCopyExtParams(rows, columns * size, ub_gap, gm_gap))
