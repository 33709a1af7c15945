"""`TPipe` hands out on-chip memory, to queues and to `TBuf`s."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from ascendviz.asc.dtypes import DataType, check_dtype, whole
from ascendviz.asc.enums import HardEvent, TPosition
from ascendviz.asc.queues import TQueBind
from ascendviz.asc.settings import init_soc_state
from ascendviz.asc.sync import pipes_of
from ascendviz.asc.tensors import LocalTensor, tensor_in
from ascendviz.chip import BLOCK_BYTES, LIMITS
from ascendviz.model.buffers import Buffer
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument, Fault, Kind
from ascendviz.model.record import MEMORY_AT, Extent
from ascendviz.tiling import round_up

__all__ = ["TBuf", "TPipe", "get_tpipe_ptr"]


class TBuf:
    """Scratch space, with no synchronisation at all."""

    def __init__(self, pos: TPosition) -> None:
        self._position = TPosition(pos)
        self._buffers: list[Buffer] = []

    def get(self, dtype: DataType, len: int | None = None) -> LocalTensor:
        """The buffer, or its first `len` elements."""
        return self._part(dtype, 0, len)

    def alloc_tensor(self, dtype: DataType) -> LocalTensor:
        """The same as `get`."""
        return self._part(dtype, 0, None)

    def free_tensor(self, tensor: LocalTensor) -> None:
        """Does nothing: a `TBuf` has no flags."""

    def get_with_offset(self, size: int, buf_offset: int, dtype: DataType) -> LocalTensor:
        """`size` elements, from byte `buf_offset` of the buffer."""
        if whole("`buf_offset`", buf_offset) % BLOCK_BYTES:
            message = f"`buf_offset` is {buf_offset}, not a multiple of {BLOCK_BYTES} bytes."
            raise Fault(Kind.MISALIGNED, message)
        return self._part(dtype, buf_offset, size)

    def _part(self, dtype: DataType, offset: int, count: int | None) -> LocalTensor:
        if not self._buffers:
            message = "This TBuf has no memory."
            raise Fault(Kind.QUEUE_MISUSE, message, "Call `init_buffer` on it first.")
        (buffer,) = self._buffers
        start, end = buffer.start + offset, buffer.end
        if count is not None:
            end = start + whole("The length", count) * check_dtype(dtype).itemsize
        if end > buffer.end:
            asked = buffer.extent.elements(start, end, dtype.itemsize)
            raise Fault(Kind.OUT_OF_BOUNDS, f"{asked} does not fit in {buffer.extent.size} bytes.")
        return tensor_in(buffer, dtype, start, end)


class TPipe:
    """The owner of a core's memory and flags. It places buffers back to back, from address 0."""

    def __init__(self) -> None:
        core = calling_core()
        if core.registers.tpipe is not None:
            raise Fault(
                Kind.QUEUE_MISUSE, "A kernel has one TPipe at a time.", "Destroy the first."
            )
        self._used: Counter[str] = Counter()  # bytes of each memory
        self._count = 0
        self._queues: list[TQueBind] = []
        self._owners: set[TQueBind | TBuf] = set()
        self._on_destroy: list[Callable[[], None]] = []
        self._matmul_buffers: Any = None  # its Matmul objects share them
        core.registers.tpipe = self
        core.registers.at_exit.append(partial(self._destroy, core))

    def init_buffer(
        self,
        que: TQueBind | TBuf | None = None,
        num: int = 0,
        len: int = 0,
        *,
        buf: TBuf | None = None,
    ) -> None:
        """Give a queue `num` buffers of `len` bytes, or a `TBuf` one buffer of `num` bytes."""
        core, owner = calling_core(), que or buf
        if not isinstance(owner, TQueBind | TBuf):
            raise BadArgument(f"`init_buffer` takes a TQue or a TBuf, not {owner!r}.")

        def name() -> str:
            return core.machine.variable_name(core.index, owner) or f"buffer {self._count}"

        if owner in self._owners:
            raise Fault(Kind.QUEUE_MISUSE, f"{name()} has already been given its buffers.")
        self._owners.add(owner)
        if isinstance(owner, TBuf):
            if len:
                raise BadArgument(
                    f"A TBuf takes one size, in bytes: `init_buffer`({name()}, {len})."
                )
            num, len = 1, num
        slots, size = whole("The number of buffers", num, 1), whole("A buffer's size", len)
        buffers = self._place(core, name, owner._position, slots, size)
        if isinstance(owner, TBuf):
            owner._buffers = buffers
        else:
            owner._name = buffers[0].extent.name
            owner._attach(core, buffers)
            self._queues.append(owner)

    def _place(
        self, core: Core, name: Callable[[], str], position: TPosition, slots: int, size: int
    ) -> list[Buffer]:
        """Claim the next `slots` buffers of a memory."""
        if self._count + slots > LIMITS.buffers:
            raise Fault(
                Kind.BUFFER_OVERFLOW,
                f"That makes {self._count + slots} buffers, and a TPipe has at most "
                f"{LIMITS.buffers}.",
            )
        memory, size = MEMORY_AT.get(position.name, "UB"), round_up(size, BLOCK_BYTES)
        start = self._used[memory]
        key = TPipe, core.site, position, start, size, slots  # finding a name is slow
        if key not in core.decoded:
            first = Extent(name(), position.name, start, size, 0, slots)
            extents = [first._replace(start=start + n * size, slot=n) for n in range(slots)]
            core.decoded[key] = core.ub.layout.buffers(extents)
        buffers: list[Buffer] = core.decoded[key]
        self._count += slots
        self._used[memory] += slots * size
        core.ub.claim(buffers)
        for buffer in buffers:
            buffer.renewed[core.row] = core.record.count
        return buffers

    def _spare(self, core: Core, dtype: DataType, most_bytes: int) -> LocalTensor:
        """The UB after the last buffer, which a call may use for a while. It stays free."""
        start = self._used["UB"]
        size = min(most_bytes, core.chip.ub_bytes - start)
        if not size:
            message = "This call needs UB after the last buffer, and none is left."
            raise Fault(Kind.BUFFER_OVERFLOW, message, "Make it before `init_buffer`.")
        (buffer,) = buffers = core.ub.layout.buffers([Extent("spare UB", "VECCALC", start, size)])
        top = core.ub.ub_top
        core.ub.claim(buffers)
        core.ub.ub_top = top
        return tensor_in(buffer, dtype, buffer.start, buffer.end)

    def fetch_event_id(self, event: HardEvent = HardEvent.V_S) -> int:
        """The lowest free id of `event`. It is not reserved, so a queue may take it too."""
        return calling_core().flags(*pipes_of(event)).lowest_free().number or 0

    def alloc_event_id(self, event: HardEvent = HardEvent.V_S) -> int:
        """The lowest free id of `event`, reserved until `release_event_id`."""
        flag = calling_core().flags(*pipes_of(event)).lowest_free()
        flag.reserved = True
        return flag.number or 0

    def release_event_id(self, id: int, event: HardEvent = HardEvent.V_S) -> None:
        """Give back an id from `alloc_event_id`."""
        flag = calling_core().flags(*pipes_of(event))[whole("`id`", id, 0, LIMITS.flag_ids - 1)]
        if not flag.reserved:
            raise Fault(Kind.QUEUE_MISUSE, f"{flag.name} is released, but was not allocated.")
        flag.reserved = False

    def reset(self) -> None:
        """Take back all memory and flags, so that `init_buffer` starts again from address 0.

        It waits only for the flags that `free_tensor` left set, so it is no barrier.
        """
        core = calling_core()
        self._close_queues(core)
        for queue in self._queues:
            queue._buffers.clear()
        for flag in core.all_flags():
            flag.reserved = False
        self._used.clear()
        self._owners.clear()
        self._queues, self._on_destroy = [], []
        self._count, self._matmul_buffers = 0, None
        with core.as_one_call():
            init_soc_state()

    def destroy(self) -> None:
        """Wait for all queues and pipes. This happens by itself when the kernel returns."""
        self._destroy(calling_core())

    def _destroy(self, core: Core) -> None:
        if core.registers.tpipe is self:
            core.registers.tpipe = None
            self._close_queues(core)
            core.drain()

    def _close_queues(self, core: Core) -> None:
        for step in self._on_destroy:
            step()
        for queue in self._queues:
            queue._close(core)


def get_tpipe_ptr() -> TPipe:
    """The kernel's `TPipe`."""
    pipe: TPipe | None = calling_core().registers.tpipe
    if pipe is None:
        raise Fault(Kind.QUEUE_MISUSE, "There is no TPipe.", "Make one with `asc.TPipe()`.")
    return pipe
