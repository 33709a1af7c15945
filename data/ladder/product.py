from copies import smaller

from ascendviz import asc

SLICE = 64  # of K


@asc.jit
def cube_queues(pipe):
    """Room for tiles of C of up to 128 x 256."""
    a1, b1 = asc.TQue(asc.TPosition.A1, 1), asc.TQue(asc.TPosition.B1, 1)
    a2, b2 = asc.TQue(asc.TPosition.A2, 1), asc.TQue(asc.TPosition.B2, 1)
    sums = asc.TQue(asc.TPosition.CO1, 1)
    pipe.init_buffer(a1, 2, 128 * SLICE * 2)
    pipe.init_buffer(b1, 2, SLICE * 256 * 2)
    pipe.init_buffer(a2, 2, 128 * SLICE * 2)
    pipe.init_buffer(b2, 2, SLICE * 256 * 2)
    pipe.init_buffer(sums, 1, 128 * 256 * 4)
    return a1, b1, a2, b2, sums


@asc.jit
def to_l0(l1_queue, l0_queue, address, rows, columns, pitch, transpose):
    """Take a rectangle from GM through L1, and enqueue it in L0A or L0B."""
    gm, down, across = asc.GlobalTensor(), (rows + 15) // 16, (columns + 15) // 16
    gm.set_global_buffer(address)
    l1 = l1_queue.alloc_tensor(asc.float16)
    asc.data_copy(l1, gm, asc.Nd2NzParams(1, rows, columns, 0, pitch, 16 * down, 1, 0))
    l1_queue.enque(l1)

    l1, l0 = l1_queue.deque(asc.float16), l0_queue.alloc_tensor(asc.float16)
    for row in range(down):
        one_row = asc.LoadData2DParams(row, across, down, if_transpose=transpose)
        asc.load_data(l0[row * across * 256 :], l1, one_row)
    l1_queue.free_tensor(l1)
    l0_queue.enque(l0)


@asc.jit
def multiply(queues, a, b, m, n, k, a_pitch, b_pitch):
    """Enqueue one tile of a @ b in L0C."""
    a1, b1, a2, b2, sums = queues
    tile, whole_m = sums.alloc_tensor(asc.float32), (m + 15) // 16 * 16
    for start in range(0, k, SLICE):
        depth = smaller(SLICE, k - start)
        to_l0(a1, a2, a + start, m, depth, a_pitch, False)
        to_l0(b1, b2, b + start * b_pitch, depth, n, b_pitch, True)
        left, right = a2.deque(asc.float16), b2.deque(asc.float16)
        sizes = asc.MmadParams(
            whole_m, n, depth, unit_flag=0, cmatrix_source=False, cmatrix_init_val=start == 0
        )
        asc.mmad(tile, left, right, sizes)
        asc.pipe_barrier(asc.PipeID.PIPE_M)  # a small tile needs it
        a2.free_tensor(left)
        b2.free_tensor(right)
    sums.enque(tile)


@asc.jit
def write_out(queues, address, m, n, pitch):
    """Store the tile that `multiply` made."""
    gm, sums = asc.GlobalTensor(), queues[4]
    gm.set_global_buffer(address)
    tile = sums.deque(asc.float32)
    asc.fixpipe(gm, tile, asc.FixpipeParamsV220(n, m, (m + 15) // 16 * 16, pitch))
    sums.free_tensor(tile)
