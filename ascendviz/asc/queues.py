"""`TPipe` hands out on-chip memory, and queues pass buffers from pipe to pipe.

A queue is nothing more than a few buffers and two kinds of flag. For a VECIN queue:

=============  ===============  ============================================
call           flag             meaning
=============  ===============  ============================================
enque          set ``MTE2_V``   the load has filled this buffer
deque          wait ``MTE2_V``  so the vector unit may read it
free_tensor    set ``V_MTE2``   the vector unit is done with this buffer
alloc_tensor   wait ``V_MTE2``  so the next load may fill it again
=============  ===============  ============================================
"""

from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from ascendviz.asc.dtypes import DataType, check_dtype, whole
from ascendviz.asc.enums import HardEvent, TPosition
from ascendviz.asc.settings import init_soc_state
from ascendviz.asc.sync import pipes_of
from ascendviz.asc.tensors import LocalTensor, tensor_in, whole_buffer
from ascendviz.chip import BLOCK_BYTES, LIMITS
from ascendviz.model.buffers import Buffer, BufferState
from ascendviz.model.core import QUEUE_ORDER, Core, calling_core
from ascendviz.model.findings import BadArgument, Fault, Kind, NotModelled
from ascendviz.model.flags import FlagSet
from ascendviz.model.pipe import Flag
from ascendviz.model.record import FIX, MEMORY_AT, MTE1, MTE2, MTE3, Extent, M, V
from ascendviz.tiling import round_up

__all__ = ["TBuf", "TPipe", "TQue", "TQueBind", "get_tpipe_ptr"]

HELD, FREE, QUEUED = BufferState.HELD, BufferState.FREE, BufferState.QUEUED
_PRODUCER_AND_CONSUMER = {
    (TPosition.VECIN, None): (MTE2, V),
    (TPosition.VECOUT, None): (V, MTE3),
    (TPosition.VECIN, TPosition.VECOUT): (MTE2, MTE3),
    (TPosition.VECCALC, None): (MTE2, MTE3),  # from UB to UB, like the last (kernel_event.h)
    (TPosition.A1, None): (MTE2, MTE1),
    (TPosition.B1, None): (MTE2, MTE1),
    (TPosition.C1, None): (MTE2, MTE1),
    (TPosition.C2, None): (MTE1, M),
    (TPosition.A2, None): (MTE1, M),
    (TPosition.B2, None): (MTE1, M),
    (TPosition.CO1, None): (M, FIX),
}


def _pipes_between(src: TPosition, dst: TPosition | None) -> tuple[int, int]:
    """The pipes of a hand-over that names its own positions."""
    if src == TPosition.GM:
        return MTE2, V
    return (V, MTE3) if dst == TPosition.GM else (MTE2, MTE3)


class TQueBind:
    """A queue from `src` to `dst`. From VECIN to VECOUT, it passes a load straight to a store."""

    _filled: FlagSet
    _emptied: FlagSet

    def __init__(
        self,
        src: TPosition = TPosition.VECIN,
        dst: TPosition | None = TPosition.VECIN,
        depth: int = 0,
        mask: int = 0,
    ) -> None:
        if mask:
            raise NotModelled("A queue's mask, which changes its layout, is not modelled.")
        if src == TPosition.GM or dst == TPosition.GM:  # the long way to write a TQue
            src, dst = max(src, dst or src), None
        self._position = TPosition(src)
        self._route = self._position, None if dst in (None, src) else TPosition(dst)
        self._depth = whole("depth", depth)
        self._name = "this queue"
        self._buffers: deque[Buffer] = deque()  # in the order in which they are next tried
        self._queued: deque[Buffer] = deque()
        self._flag_of: dict[Buffer, Flag | None] = {}  # the set that each buffer's next user needs
        self._has_other_pipes = False  # whether an `enque` has been given positions
        self._row = 0  # of its core

    def _attach(self, core: Core, buffers: list[Buffer]) -> None:
        if self._route not in _PRODUCER_AND_CONSUMER or not self._depth:
            raise NotModelled("A queue with this position, or with a depth of 0, is not modelled.")
        producer, consumer = _PRODUCER_AND_CONSUMER[self._route]
        self._filled, self._emptied = core.flags(producer, consumer), core.flags(consumer, producer)
        self._row = core.row
        self._buffers, self._queued, self._flag_of = deque(buffers), deque(), {}
        for buffer in buffers:
            buffer.state[core.row], self._flag_of[buffer] = FREE, None
            buffer.route = producer, consumer

    def alloc_tensor(self, dtype: DataType) -> LocalTensor:
        """Take the next free buffer. The producing pipe waits until its last user is done."""
        core, buffers = calling_core(), self._buffers
        for place, buffer in enumerate(buffers, 1):
            if buffer.state[core.row] is FREE:
                buffers.rotate(-place)  # the next search starts after this one
                return self._take(core, buffer, dtype, buffer)
        self._misuse(
            f"`alloc_tensor` finds no free buffer among the {len(buffers)} of {self._name}. On "
            f"the chip it would spin for ever.",
            "Free each tensor with `free_tensor`, or give the queue more buffers.",
        )

    def enque(
        self,
        tensor: LocalTensor,
        src_user_pos: TPosition | None = None,
        dst_user_pos: TPosition | None = None,
    ) -> None:
        """Hand a tensor on, once the producing pipe has filled it.

        Positions choose other pipes for this hand-over: from GM, as VECIN; to GM, as VECOUT.
        """
        core = calling_core()
        if len(self._queued) == self._depth:
            self._misuse(
                f"`enque` finds {self._name} full: its depth is {self._depth}.",
                "Call `deque` first, or make the queue deeper.",
            )
        flags = self._filled
        if src_user_pos is not None:
            flags = core.flags(*_pipes_between(src_user_pos, dst_user_pos))
            self._has_other_pipes = True
        self._queued.append(self._give(core, "enque", tensor, flags, QUEUED))

    def deque(
        self,
        dtype: DataType,
        src_user_pos: TPosition | None = None,
        dst_user_pos: TPosition | None = None,
    ) -> LocalTensor:
        """Take the oldest tensor handed on. The consuming pipe waits until it is filled."""
        core = calling_core()
        if not self._queued:
            self._misuse(
                f"`deque` finds {self._name} empty. It does not wait for a later `enque`.",
                "Call `enque` first.",
            )
        if src_user_pos is not None or self._has_other_pipes:
            self._require_same_pipes(src_user_pos, dst_user_pos)
        return self._take(core, self._queued.popleft(), dtype, None)

    def _require_same_pipes(self, src: TPosition | None, dst: TPosition | None) -> None:
        pipes = self._queued[0].route if src is None else _pipes_between(src, dst)
        flag = self._flag_of[self._queued[0]]
        if flag and pipes != (flag.source.index, flag.target.index):
            self._misuse(
                f"`enque` set {flag.event} for this tensor of {self._name}, but `deque` waits for "
                f"another flag.",
                "Give both calls the same positions.",
            )

    def free_tensor(self, tensor: LocalTensor) -> None:
        """Give a tensor back, once the consuming pipe has finished with it."""
        self._give(calling_core(), "free_tensor", tensor, self._emptied, FREE)

    def _give(
        self, core: Core, call: str, tensor: LocalTensor, flags: FlagSet, state: BufferState
    ) -> Buffer:
        buffer = tensor.buffer
        if buffer not in self._flag_of:
            self._misuse(f"`{call}` on {self._name} is given a tensor of {buffer.extent.name}.")
        if buffer.state[core.row] is not HELD:
            message = f"`{call}` is given a tensor of {self._name} {buffer.state[core.row].value}."
            raise Fault(Kind.QUEUE_MISUSE, message, QUEUE_ORDER, buffer.family)
        flag = self._flag_of[buffer] = flags.lowest_free()
        flag.reserved, buffer.state[core.row] = True, state
        core.set_flag(flag)
        return buffer

    def _take(
        self, core: Core, buffer: Buffer, dtype: DataType, renew: Buffer | None
    ) -> LocalTensor:
        flag = self._flag_of[buffer]
        if flag is not None:
            core.wait_flag(flag, renew)
            flag.reserved = False
        buffer.state[core.row] = HELD
        return buffer.tensors.get(dtype) or whole_buffer(buffer, dtype)

    def _misuse(self, message: str, remedy: str = "") -> NoReturn:
        if not self._buffers:
            message, remedy = "This queue has no buffers.", "Call `init_buffer` on it first."
        raise Fault(Kind.QUEUE_MISUSE, message, remedy)

    def has_tensor_in_que(self) -> bool:
        """Whether `deque` would succeed."""
        return bool(self._queued)

    def get_tensor_count_in_que(self) -> int:
        """How many tensors have been enqueued and not dequeued."""
        return len(self._queued)

    def vacant_in_que(self) -> bool:
        """Whether `enque` would succeed."""
        return len(self._queued) < self._depth

    def has_idle_buffer(self) -> bool:
        """Whether `alloc_tensor` would succeed."""
        return any(buffer.state[self._row] is FREE for buffer in self._buffers)

    def free_all_event(self) -> None:
        """Wait for the flags that `free_tensor` left set."""
        self._free_events(calling_core())

    def _free_events(self, core: Core) -> None:
        for buffer, flag in self._flag_of.items():
            if flag is not None and buffer.state[core.row] is FREE:
                core.wait_flag(flag)
                flag.reserved, self._flag_of[buffer] = False, None

    def _close(self, core: Core) -> None:
        """Its `TPipe` ends."""
        self._free_events(core)
        for buffer in self._queued:
            if flag := self._flag_of[buffer]:
                flag.left_in = self._name
        for buffer in self._buffers:
            buffer.state[core.row] = HELD  # tensors outlive their TPipe


class TQue(TQueBind):
    """A queue into the vector unit (VECIN), out of it (VECOUT), or along the cube's path.

    `depth` is how many tensors may wait in it. Double buffering comes from the number of buffers
    given to `TPipe.init_buffer`, not from the depth.
    """

    def __init__(self, pos: TPosition = TPosition.VECIN, depth: int = 1) -> None:
        super().__init__(pos, None, depth)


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
