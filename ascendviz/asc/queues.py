"""Queues pass buffers from pipe to pipe.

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

from collections import deque
from typing import NoReturn

from ascendviz.asc.dtypes import DataType, whole
from ascendviz.asc.enums import TPosition
from ascendviz.asc.tensors import LocalTensor, whole_buffer
from ascendviz.model.buffers import Buffer, BufferState
from ascendviz.model.core import QUEUE_ORDER, Core, calling_core
from ascendviz.model.findings import Fault, Kind, NotModelled
from ascendviz.model.flags import FlagSet
from ascendviz.model.pipe import Flag
from ascendviz.model.record import FIX, MTE1, MTE2, MTE3, M, V

__all__ = ["TQue", "TQueBind"]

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
        if not buffers or buffers[0].state[core.row] is not FREE:
            self._skip_to_a_free_buffer(core)
        buffer = buffers[0]
        buffers.rotate(-1)  # the next search starts after this one
        return self._take(core, buffer, dtype, buffer)

    def _skip_to_a_free_buffer(self, core: Core) -> None:
        buffers = self._buffers
        for place, buffer in enumerate(buffers):
            if buffer.state[core.row] is FREE:
                buffers.rotate(-place)
                return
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
