"""`MatmulImpl`, the matrix product that a cube core drives. `product` has its instructions.

Each call here checks its arguments, and then hands `_run` the work for the cube core. `Matmul`
differs in that one step: it sends the work from a vector core.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NoReturn

from ascendviz.asc.adv import matmul_batches
from ascendviz.asc.adv.matmul_settings import MatmulSettings, Tensor
from ascendviz.asc.adv.product import CubeBuffers, Job, Product, Target
from ascendviz.asc.dtypes import int32, whole
from ascendviz.asc.matmul_enums import IterateMode, ScheduleType
from ascendviz.asc.scalars import run_time, untyped
from ascendviz.asc.tensors import GlobalTensor
from ascendviz.asc.tpipe import get_tpipe_ptr
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument, Kind, NotModelled
from ascendviz.tiling import Piece

Work = Callable[[Core], None]  # it is given the cube core


class MatmulIterator:
    """What `iterate` returns. `asc.jit` turns a ``with`` on it into a loop over the tiles."""

    def __init__(self, advance: Callable[[], bool]) -> None:
        self._advance = advance

    def __iter__(self) -> Iterator[int]:
        count = 0
        while self._advance():
            yield run_time(count, int32)
            count += 1

    def _refuse(self, *_: object) -> NoReturn:
        raise BadArgument(
            "`iterate` is a loop only as ``with matmul.iterate() as count:``, in a function that "
            "has @asc.jit and whose source can be read."
        )

    __enter__ = __exit__ = __bool__ = _refuse


class MatmulImpl(MatmulSettings):
    """C = A @ B + bias, on the cube core that calls it. No call waits for the result.

    pyasc lacks this class of Ascend C. It needs the kernel's `TPipe`, and takes all of L1 and L0.
    """

    _unfetched: tuple[Job, Piece, Piece] | None = None  # the tile of the last `iterate`

    def _run(self, core: Core, call: str, work: Work, replies: bool = False) -> None:
        """Have the cube core issue some work."""
        if not core.is_cube:
            raise BadArgument(
                f"`{call}` of a MatmulImpl runs only on a cube core.",
                "Put it under `if asc.ascend_is_aic():`.",
            )
        work(core)

    def _await_reply(self, core: Core, call: str) -> None:
        """A cube core does not reply to itself."""

    def _product(self, cube: Core, job: Job) -> Product:
        pipe = cube.registers.tpipe
        if pipe is None or pipe._matmul_buffers is None:
            with cube.as_one_call():
                pipe = get_tpipe_ptr()
            pipe._matmul_buffers = CubeBuffers(cube, pipe)
        return Product(cube, pipe._matmul_buffers, self, job)

    def _one_tile(
        self,
        product: Product,
        rows: Piece,
        columns: Piece,
        target: Target | None,
        adds_on: bool = False,
    ) -> None:
        """Compute one tile of C in L0C, and write it to `target`."""
        l1, l0 = product.buffers.l1, product.buffers.l0
        tile = product.take_l0c(rows, columns, adds_on)
        bias = None if adds_on else product.load_bias(tile)

        for step in product.steps:  # as much of K as fits L1
            l1_slot = l1.take()
            in_l1 = product.load_l1(l1_slot, tile, step)  # data_copy, on MTE2
            l1.hand_over()
            for part in product.parts_of(step):  # as much as fits L0
                l0_slot = l0.take()
                in_l0 = product.move_to_l0(l0_slot, in_l1, tile, step, part)  # load_data, on MTE1
                l0.hand_over()
                is_first = step.start == part.start == 0 and not adds_on
                product.multiply(tile, in_l0, part.size, is_first, bias)  # mmad, on M
                l0.release(l0_slot)
            l1.release(l1_slot)

        if target:  # otherwise it stays in L0C, for get_tensor_c
            product.store(tile, target)  # fixpipe, on FIX

    def _all_tiles(self, cube: Core, job: Job, c: Target, is_sequential: bool = False) -> None:
        """Each tile goes to its place in C or, if `is_sequential`, just after the one before."""
        product = self._product(cube, job)
        for number, (rows, columns) in enumerate(job.tiles()):
            if is_sequential:
                first = c.first[number * job.cutting.tile_m * job.cutting.tile_n]
                target = Target(first, columns.size, c.atomic)
            elif number:
                target = Target(c.first[rows.start * c.pitch + columns.start], c.pitch, c.atomic)
            else:
                target = c
            self._one_tile(product, rows, columns, target)

    def _require_mode(self, call: str, mode: IterateMode) -> None:
        if not self._config.iterate_mode & mode:
            raise BadArgument(f"`{call}` is left out of this Matmul by its `iterate_mode`.")

    def _target(self, core: Core, tensor: Tensor, en_atomic: int) -> Target:
        return Target(
            self._in_gm("C", tensor), self._org[-1], whole("`en_atomic`", en_atomic, 0, 3)
        )

    def iterate_all(
        self,
        tensor: Tensor,
        en_atomic: int = 0,
        sync: bool = True,
        en_sequential_write: bool | None = None,
        wait_iterate_all: bool | None = None,
        fake_msg: bool | None = None,
    ) -> None:
        """Compute the whole product, and write it to `tensor`.

        :param en_atomic: 1 adds it to what is there, 2 keeps the larger and 3 the smaller.
        :param sync: whether a vector core waits here for the result.
        :param en_sequential_write: for a vector core, write tile after tile, each in one piece.
        :param wait_iterate_all: whether a vector core will call `wait_iterate_all`.
        """
        core = calling_core()
        self._require_mode("iterate_all", IterateMode.ITERATE_MODE_ALL)
        if untyped(fake_msg):
            raise NotModelled("Matmul's fake_msg is not modelled.")
        job, c = self._job(core.chip), self._target(core, tensor, en_atomic)
        is_sequential, sync = bool(untyped(en_sequential_write)), untyped(sync)
        if is_sequential and core.is_cube:
            is_sequential = False
            _note_no_sequential_write(core)
        self._unfetched = None
        replies = bool(sync or untyped(wait_iterate_all))
        self._run(
            core, "iterate_all", lambda cube: self._all_tiles(cube, job, c, is_sequential), replies
        )
        if sync:
            self._await_reply(core, "iterate_all")

    def iterate(
        self, en_partial_sum: bool = False, sync: bool = True, local_c_matrix: None = None
    ) -> MatmulIterator:
        """``with matmul.iterate() as count:`` runs its body once for each base tile of C.

        The tile is in L0C, and `get_tensor_c` fetches it.

        :param en_partial_sum: add on to the tile that is in L0C. C must be one tile.
        :param sync: if False, the cube core runs ahead, and leaves the tiles in `set_workspace`.
        """
        if local_c_matrix is not None:
            raise NotModelled("Matmul's local_c_matrix is not modelled.")
        return MatmulIterator(lambda: self._next_tile(en_partial_sum, sync))

    def _next_tile(self, en_partial_sum: bool, sync: bool) -> bool:
        """C++'s Iterate. False if no tile is left."""
        core = calling_core()
        if self._tiles_left is None:
            self._require_mode("iterate", IterateMode.ITERATE_MODE_NORMAL)
            if self._config.schedule_type == ScheduleType.OUTER_PRODUCT:
                raise NotModelled("Matmul's iterate with OUTER_PRODUCT is not modelled.")
            self._iterated = self._job(core.chip)
            self._tiles_left = deque(self._iterated.tiles())
        if not self._tiles_left:
            return False
        tile = self._tiles_left.popleft()
        self._compute(core, self._iterated, *tile, bool(untyped(en_partial_sum)), untyped(sync))
        return True

    def _compute(
        self, core: Core, job: Job, rows: Piece, columns: Piece, adds_on: bool, sync: bool
    ) -> None:
        if adds_on and (len(job.tiles()) > 1 or (self._unfetched or (job,))[1:] != (rows, columns)):
            raise BadArgument(
                "`en_partial_sum` adds on to a tile of the same shape that is still in L0C, and C "
                "must be that one tile.",
                "Leave it off for the first product, and call `get_tensor_c` after the last.",
            )
        self._unfetched = job, rows, columns

        def work(cube: Core) -> None:
            self._one_tile(self._product(cube, job), rows, columns, None, adds_on)

        self._run(core, "iterate", work)

    def get_tensor_c(
        self,
        tensor: Tensor | None = None,
        en_atomic: int = 0,
        en_sequential_write: bool = False,
        sync: bool = True,
        optional_tensor: Tensor | None = None,
    ) -> GlobalTensor | None:
        """Write the tile of the last `iterate` to its place in C, which starts at `tensor`.

        With `en_sequential_write` it goes to the start of `tensor` instead, in one piece.
        """
        core = calling_core()
        if tensor is None or optional_tensor is not None:
            raise BadArgument("On a cube core, `get_tensor_c` takes one tensor, in GM.")
        target = self._target(core, tensor, en_atomic)
        self._fetch(core, self._place_of_tile(target, en_sequential_write), untyped(sync))
        return None

    def _last_tile(self) -> tuple[Job, Piece, Piece]:
        self._require("get_tensor_c", "enable_get_tensor_c")
        if self._unfetched is None:
            raise BadArgument("`get_tensor_c` finds no tile.", "Call it once after each `iterate`.")
        return self._unfetched

    def _place_of_tile(self, c: Target, en_sequential_write: bool) -> Target:
        _, rows, columns = self._last_tile()
        if untyped(en_sequential_write):
            return c._replace(pitch=columns.size)
        return c._replace(first=c.first[rows.start * c.pitch + columns.start])

    def _fetch(self, core: Core, target: Target, sync: bool) -> None:
        job, _, _ = self._last_tile()
        self._unfetched = None

        def work(cube: Core) -> None:
            product = self._product(cube, job)
            assert product.buffers.held  # nothing else can take L0C until this has run
            product.store(product.buffers.held, target)

        self._run(core, "get_tensor_c", work, replies=sync)
        if sync:
            self._await_reply(core, "get_tensor_c")

    def iterate_batch(
        self,
        tensor: Tensor,
        batch_a: int | None = None,
        batch_b: int | None = None,
        en_sequential_write: bool | None = None,
        matrix_stride_a: int = 0,
        matrix_stride_b: int = 0,
        matrix_stride_c: int = 0,
        en_partial_sum: bool = False,
        en_atomic: int = 0,
        sync: bool = True,
        wait_iterate_batch: bool | None = None,
    ) -> None:
        """Compute a product for each matrix of a batch. The MatmulTypes give the layouts.

        A cube core takes the batches' sizes from `set_batch_num`. There, as in Ascend C, the
        second and third arguments are `en_partial_sum` and `en_atomic`.
        """
        core = calling_core()
        self._require_mode("iterate_batch", IterateMode.ITERATE_MODE_BATCH)
        batches = whole("`batch_a`", batch_a or 0), whole("`batch_b`", batch_b or 0)
        if core.is_cube:
            pairs = matmul_batches.pairs(*self._batches)
            en_partial_sum, en_atomic = bool(en_partial_sum or batches[0]), en_atomic or batches[1]
        else:
            pairs = matmul_batches.pairs(*batches)
        if untyped(en_partial_sum) or not isinstance(tensor, GlobalTensor):
            raise NotModelled("iterate_batch into UB, or with en_partial_sum, is not modelled.")
        if untyped(en_sequential_write) or untyped(matrix_stride_c) or self._scales is not None:
            raise BadArgument(
                "`iterate_batch` to GM takes no `en_sequential_write`, `matrix_stride_c` or scale."
            )
        strides = whole("A stride", matrix_stride_a), whole("A stride", matrix_stride_b)
        jobs = self._batch_of_jobs(core, pairs, strides, self._target(core, tensor, en_atomic))

        def work(cube: Core) -> None:
            for job, c in jobs:
                self._all_tiles(cube, job, c)

        self._unfetched, sync = None, untyped(sync)
        self._run(core, "iterate_batch", work, replies=bool(sync or untyped(wait_iterate_batch)))
        if sync:
            self._await_reply(core, "iterate_batch")

    def _batch_of_jobs(
        self, core: Core, pairs: list[tuple[int, int]], strides: tuple[int, int], c: Target
    ) -> list[tuple[Job, Target]]:
        m, n, k = self._single
        transposed = {name for name, (_, is_transposed) in self._given.items() if is_transposed}
        in_a, in_b, in_c = (
            matmul_batches.spacing(
                name,
                self._types[name].layout,
                self._tiling,
                *(shape[::-1] if name in transposed else shape),
            )
            for name, shape in {"A": (m, k), "B": (k, n), "C": (m, n)}.items()
        )
        first = self._job(core.chip, (in_a.pitch, in_b.pitch))
        bias_stride = n if self._config.is_bias_batch else 0
        jobs = []
        for number, (of_a, of_b) in enumerate(pairs):
            job = first._replace(
                a=first.a._replace(tensor=first.a.tensor[of_a * (strides[0] or in_a.stride)]),
                b=first.b._replace(tensor=first.b.tensor[of_b * (strides[1] or in_b.stride)]),
                bias=None if first.bias is None else first.bias[number * bias_stride],
            )
            jobs.append((job, Target(c.first[number * in_c.stride], in_c.pitch, c.atomic)))
        return jobs

    def end(self) -> None:
        """Finish a product. A tile that was not fetched is dropped."""
        core = calling_core()
        self._tiles_left = None
        if self._unfetched:
            job, self._unfetched = self._unfetched[0], None
            self._run(core, "end", lambda cube: self._product(cube, job).buffers.drop_tile())


def _note_no_sequential_write(core: Core) -> None:
    words = (
        "On a cube core, `iterate_all` writes each tile to its place in C whatever "
        "`en_sequential_write` says, as Huawei's library does.",
        "To write tile after tile, use `iterate` and `get_tensor_c`.",
    )
    core.findings.add(Kind.NO_EFFECT, [core.site], [core.index], words)
