"""`Matmul` as most kernels use it: a vector core calls it, and the block's cube core does the work.

The two cores share only GM. So an operand in UB, or a tile for UB, passes through a workspace.
"""

from collections import deque

from ascendviz.asc.adv import matmul_server as server
from ascendviz.asc.adv.matmul_impl import MatmulImpl, Work
from ascendviz.asc.adv.matmul_settings import Tensor
from ascendviz.asc.adv.matmul_types import TCubeTiling
from ascendviz.asc.adv.product import Job, Target
from ascendviz.asc.copies import data_copy
from ascendviz.asc.dtypes import whole
from ascendviz.asc.scalars import untyped
from ascendviz.asc.tensors import GlobalAddress, GlobalTensor, LocalTensor
from ascendviz.asc.tpipe import TPipe
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.core import Core, KernelReturn, calling_core
from ascendviz.model.cross_core import Counter
from ascendviz.model.findings import BadArgument, Fault, Kind, NotModelled
from ascendviz.model.record import MTE2, MTE3, V
from ascendviz.tiling import Piece, round_down, round_up


class Matmul(MatmulImpl):
    """C = A @ B + bias, for float16, bfloat16, float32 or int8 matrices. See `register_matmul`.

    In a mixed kernel the vector cores call it, and each call is a request to their cube core. In a
    kernel with ``matmul_cube_only=True`` it is a `MatmulImpl`, which the cube core calls.
    """

    _link: server.Link | None = None
    _workspace: GlobalTensor | None = None
    _replies_due = 0

    def _register(self, core: Core) -> None:
        self._link, self._number = server.connect(core)
        self._replies = Counter(core.index, "matmul_wait_reply")
        # The place and size of each tile that an `iterate` with sync=False has asked for.
        self._ahead: deque[tuple[GlobalTensor, int]] = deque()

    def _run(self, core: Core, call: str, work: Work, replies: bool = False) -> None:
        if self._link is None:
            if not _drives_itself(core):
                raise _unregistered(core, call)
            super()._run(core, call, work)
            return

        def served(cube: Core) -> None:
            work(cube)
            if replies:
                server.reply(cube, self._replies, call)

        server.request(core, self._link, call, served)
        self._replies_due += replies
        self._bias = None  # a request carries the bias only if it was set since the last one

    def _await_reply(self, core: Core, call: str) -> None:
        if self._link is None:
            return
        if not self._replies_due:
            raise Fault(
                Kind.HANG,
                f"`{call}` waits for a reply from the cube core, and none was asked for.",
                f"Start the product with `sync=False` and `{call}=True`.",
            )
        self._replies_due -= 1
        server.await_reply(core, self._replies, call)

    def _target(self, core: Core, tensor: Tensor, en_atomic: int) -> Target:
        target = super()._target(core, tensor, en_atomic)
        if self._link and not target.atomic:
            self._link.results.setdefault((target.first.region, target.first.offset), core.site)
        return target

    def wait_iterate_all(self) -> None:
        """Wait for an `iterate_all` that was given ``wait_iterate_all=True``."""
        self._await_reply(calling_core(), "wait_iterate_all")

    def wait_iterate_batch(self) -> None:
        """Wait for an `iterate_batch` that was given ``wait_iterate_batch=True``."""
        self._await_reply(calling_core(), "wait_iterate_batch")

    # To and from UB

    def _staging(self, core: Core, name: str, local: LocalTensor) -> GlobalTensor:
        """The place in the library's own workspace through which a tensor in UB passes."""
        if self._link is None:
            raise _unregistered(core, "Matmul")
        size = local.end - local.offset
        label = f"matmul{self._number}_{name.split()[-1]}_of_core_{core.index}_{size}"
        tensor = GlobalTensor()
        tensor.set_global_buffer(GlobalAddress(core.memory.scratch(label, size), 0, local.dtype))
        return tensor

    def _in_gm(self, name: str, tensor: Tensor) -> GlobalTensor:
        if not isinstance(tensor, LocalTensor) or self._link is None:
            return super()._in_gm(name, tensor)
        self._check_tensor(name, tensor)
        if name == "C":
            raise NotModelled("iterate_all into UB is not modelled. Use iterate and get_tensor_c.")
        core = calling_core()
        staging = self._staging(core, name, tensor)
        core.order(V, MTE3)
        with core.as_one_call():
            data_copy(staging, tensor, (tensor.end - tensor.offset) // tensor.dtype.itemsize)
        return staging

    def _bring(self, core: Core, local: LocalTensor, source: GlobalTensor, span: Piece) -> None:
        """Copy some elements to the same place in `local`, in whole blocks."""
        per_block = BLOCK_BYTES // local.dtype.itemsize
        start = round_down(span.start, per_block)
        count = round_up(span.start + span.size, per_block) - start
        with core.as_one_call():
            data_copy(local[start], source[start], count)

    def get_tensor_c(
        self,
        tensor: Tensor | None = None,
        en_atomic: int = 0,
        en_sequential_write: bool = False,
        sync: bool = True,
        optional_tensor: Tensor | None = None,
    ) -> GlobalTensor | None:
        """Write the tile of the last `iterate` to its place in C, which starts at `tensor`.

        With `en_sequential_write` it goes to the start of `tensor` instead, in one piece. A tile
        for UB arrives on MTE2, and V waits for it. `optional_tensor` gets a copy of a tile for GM.
        After an `iterate` with ``sync=False``, tiles are always in one piece, and with no `tensor`
        this returns the next one's place in the workspace.
        """
        core = calling_core()
        if self._link is None or (isinstance(tensor, GlobalTensor) and optional_tensor is None):
            with core.as_one_call():
                return super().get_tensor_c(tensor, en_atomic, en_sequential_write, sync)
        if tensor is None:
            return self._next_ahead(core)[0]
        local = tensor if optional_tensor is None else optional_tensor
        self._check_tensor("C", local)
        if not isinstance(local, LocalTensor) or (local is tensor and untyped(en_atomic)):
            raise BadArgument("`optional_tensor` must be in UB, and `en_atomic` is only for GM.")
        if self._ahead:
            self._bring_ahead(core, local)
        else:
            c = self._staging(core, "C", local) if local is tensor else tensor
            self._fetch_into(core, local, self._target(core, c, en_atomic), en_sequential_write)
        core.order(MTE2, V)
        return None

    def _fetch_into(self, core: Core, local: LocalTensor, c: Target, is_sequential: bool) -> None:
        _, rows, columns = self._last_tile()
        target = self._place_of_tile(c, is_sequential)
        start = (target.first.offset - c.first.offset) // local.dtype.itemsize
        span = Piece(start, (rows.size - 1) * target.pitch + columns.size)
        if start + span.size > (room := (local.end - local.offset) // local.dtype.itemsize):
            raise Fault(
                Kind.OUT_OF_BOUNDS,
                f"`get_tensor_c` writes a tile of {rows.size} x {columns.size} up to element "
                f"{start + span.size:,} of {local.buffer.extent.name}, which has {room:,}.",
                "Give it room for `base_m` x `base_n` elements, and `en_sequential_write=True`.",
            )
        core.order(MTE2, MTE3)  # the last tile must have left the workspace
        self._fetch(core, target, sync=True)
        self._bring(core, local, c.first, span)

    # Letting the cube core run ahead

    def set_workspace(self, addr: GlobalTensor | GlobalAddress, size: int | None = None) -> None:
        """Where an `iterate` with ``sync=False`` leaves its tiles. `size` counts elements."""
        dtype = self._types["C"].dtype
        self._workspace = GlobalTensor()
        count = None if size is None else whole("`size`", size)
        with calling_core().as_one_call():
            self._workspace.set_global_buffer(GlobalAddress(addr.region, addr.offset, dtype), count)

    def _compute(
        self, core: Core, job: Job, rows: Piece, columns: Piece, adds_on: bool, sync: bool
    ) -> None:
        if sync or self._link is None:
            super()._compute(core, job, rows, columns, adds_on, sync)
        elif (rows, columns) == job.tiles()[0]:
            if adds_on:
                raise NotModelled("Matmul's en_partial_sum with sync=False is not modelled.")
            self._run_ahead(core, job)

    def _run_ahead(self, core: Core, job: Job) -> None:
        """One request for all the tiles, with a reply for each."""
        if self._workspace is None:
            message = "`iterate` with `sync=False` needs a place in GM for its tiles."
            raise BadArgument(message, "Call `set_workspace` first.")
        workspace, size = self._workspace, job.cutting.tile_m * job.cutting.tile_n
        tiles = [(workspace[n * size], *tile) for n, tile in enumerate(job.tiles())]

        def work(cube: Core) -> None:
            product = self._product(cube, job)
            for place, rows, columns in tiles:
                self._one_tile(product, rows, columns, Target(place, columns.size))
                server.reply(cube, self._replies, "iterate")

        core.order(MTE2, MTE3)  # earlier tiles must have left the workspace
        self._run(core, "iterate", work)
        self._replies_due += len(tiles)
        self._ahead += [(place, rows.size * columns.size) for place, rows, columns in tiles]

    def _next_ahead(self, core: Core) -> tuple[GlobalTensor, int]:
        if self._link is None or not self._ahead:
            message = "No tile is left from an `iterate` with `sync=False`."
            raise BadArgument(message, "Fetch each tile once.")
        self._await_reply(core, "get_tensor_c")
        return self._ahead.popleft()

    def _bring_ahead(self, core: Core, local: LocalTensor) -> None:
        place, size = self._next_ahead(core)
        self._bring(core, local, place, Piece(0, size))

    def async_get_tensor_c(self, c: LocalTensor) -> None:
        """Start to copy the next tile from the workspace. `wait_get_tensor_c` makes V wait."""
        core = calling_core()
        self._check_tensor("C", c)
        self._bring_ahead(core, c)

    def wait_get_tensor_c(self) -> None:
        """Make V wait for the tile of `async_get_tensor_c`."""
        calling_core().order(MTE2, V)

    # For C++, where a macro registers several objects, and a tensor cannot be returned

    def _declare_cube_only(self) -> None:
        calling_core().registers.matmul_cube_only = True

    def _join(self) -> None:
        core = calling_core()
        if not core.machine.roster.cubes:
            raise BadArgument(
                "Matmul needs a cube core, and this launch has none.",
                "Give the kernel the type `asc.KernelType.MIX_AIC_1_2`.",
            )
        if not core.is_cube and not _drives_itself(core):
            self._register(core)

    def _serve(self) -> bool:
        """Serve, if this core is the server. Returns whether it then leaves the kernel."""
        core = calling_core()
        if _drives_itself(core):
            return not core.is_cube
        if core.is_cube:
            with core.as_one_call():
                server.serve(core)
        return core.is_cube

    def _leave(self) -> None:
        if self._link:
            server.disconnect(calling_core())

    def _next_offset(self) -> int:
        place, _ = self._next_ahead(calling_core())
        return place.offset - self._workspace.offset if self._workspace else 0


def _drives_itself(core: Core) -> bool:
    return core.registers.matmul_cube_only or not core.machine.roster.vectors


def _unregistered(core: Core, call: str) -> BadArgument:
    if core.is_cube:
        message = f"In a mixed kernel, `{call}` of a Matmul does nothing on the cube core."
        return BadArgument(message, server.WHO_CALLS)
    return BadArgument(f"This Matmul is not registered for `{call}`.", server.WHO_CALLS)


def register_matmul(
    pipe: TPipe, workspace: GlobalAddress, matmul: Matmul, tiling: TCubeTiling | None = None
) -> None:
    """Make `matmul` ready for use. Every core of the kernel must call this.

    In a mixed kernel the cube core **never returns from it**: it serves its vector cores, and then
    its kernel ends. With ``matmul_cube_only=True`` it is the vector cores whose kernel ends here.
    The model has a workspace of its own, and leaves `workspace` alone.
    """
    core = calling_core()
    if not isinstance(matmul, Matmul):
        raise BadArgument("`register_matmul` takes a Matmul.", "A MatmulImpl needs only `init`.")
    if tiling is not None:
        matmul.init(tiling)
    if core.registers.matmul_site is not None and not _drives_itself(core):
        first = core.record.sites[core.registers.matmul_site]
        message = (
            f"`register_matmul` is called again, but the cube core stays in the one at {first}."
        )
        raise BadArgument(message)
    core.registers.matmul_site = core.site
    with core.as_one_call():
        matmul._join()
        if matmul._serve():
            raise KernelReturn
