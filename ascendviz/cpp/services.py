"""What compiled code asks of the bridge itself, and not of `asc`. In C++ the names start with "@".

The runtime's own requests always carry four numbers, so their methods ignore the spare ones.
"""

import ctypes
import mmap
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Protocol

import numpy as np

from ascendviz import asc
from ascendviz._support.types import Array
from ascendviz.asc.dtypes import UNKNOWN
from ascendviz.asc.tensors import tensor_in
from ascendviz.cpp import faults
from ascendviz.cpp.statics import Statics
from ascendviz.model.core import Core
from ascendviz.model.findings import BadArgument, Fault, Kind, NotModelled
from ascendviz.model.record import Mode, S
from ascendviz.model.region import Region, host_address

BLOCKS_PER_TICK = 1 << 20  # FUEL, in runtime/runtime.h
MOST_IDLE_TICKS = 200  # about a second
LOCAL_WINDOW_BYTES = 1 << 24  # a LocalTensor's GetPhyAddr, modulo this, is its place on the chip
_UNSIGNED = {1: asc.uint8, 2: asc.uint16, 4: asc.uint32, 8: asc.uint64}
_WORDS: dict[int, Any] = {
    1: ctypes.c_uint8,
    2: ctypes.c_uint16,
    4: ctypes.c_uint32,
    8: ctypes.c_uint64,
}
Tensor = asc.GlobalTensor | asc.LocalTensor


class Surroundings(Protocol):
    """What the cores of one run share."""

    statics: Statics
    tiling_key: int | None
    has_endless_loop: bool

    def locate(self, address: int) -> tuple[Region, int] | None:
        """The array that C++ reaches at an address, and the byte offset in it."""

    def workspace(self) -> int:
        """The address of the kernel's workspace, or 0."""


def known(value: Any) -> Any:
    """`value`, unless the run skipped it."""
    if value is UNKNOWN:
        raise BadArgument(
            "The kernel reads a computed value, which values=False skips. C++ cannot go on "
            "without it.",
            "Launch with values=True.",
        )
    return value


class Services:
    """The services for one core."""

    def __init__(self, core: Core, run: Surroundings) -> None:
        self._core, self._run = core, run
        self._idle_ticks, self._time_at_tick = 0, -1.0
        self._keys_tested: list[int] = []
        self._latest: dict[int, tuple[int, int, asc.GlobalTensor | None]] = {}  # by size
        self._addressed: dict[int, asc.LocalTensor] = {}  # by their offsets
        self._window: Array | None = None
        self._window_start = 0

    # Loads and stores through pointers. They are scalar accesses, as GetValue and SetValue are.

    def load(self, address: int, size: int, values: int, *_: int) -> bool:
        """Read into `values`. False if the address is the host's, which C++ then reads itself."""
        if size not in _UNSIGNED or address % size:
            return self._in_pieces(self.load, address, size, values)
        if element := self._element_at(address, size):
            tensor, index = element
            _WORDS[size].from_address(values).value = known(tensor.get_value(index))
        return element is not None

    def before_store(self, address: int, size: int, *_: int) -> bool:
        if self._element_at(address, 1) is None:
            raise Fault(
                Kind.CRASH,
                f"The kernel writes {size:,} bytes at {_described(address)}, which is neither in "
                f"GM nor one of its own variables.",
                "Check the pointer, and the index.",
            )
        return True

    def store(self, address: int, size: int, values: int, *_: int) -> bool:
        if size not in _UNSIGNED or address % size:
            return self._in_pieces(self.store, address, size, values)
        if element := self._element_at(address, size):
            tensor, index = element
            tensor.set_value(index, _WORDS[size].from_address(values).value)
        return element is not None

    def _in_pieces(
        self, access: Callable[[int, int, int], bool], address: int, size: int, values: int
    ) -> bool:
        with self._core.as_one_call():
            pieces = _pieces(address, size)
            return all(access(start, length, values + start - address) for start, length in pieces)

    def _element_at(self, address: int, size: int) -> tuple[Tensor, int] | None:
        """A tensor of unsigned numbers of this size, and the index in it of an address."""
        # A loop stays in one array, and finding an array takes longer than the access.
        start, end, tensor = self._latest.get(size, (0, 0, None))
        if tensor and start <= address < end:
            return tensor, (address - start) // size
        if place := self._run.locate(address):
            region, offset = place
            tensor, start = asc.GlobalTensor(), address - offset + offset % size
            tensor.set_global_buffer(asc.GlobalAddress(region, offset % size, _UNSIGNED[size]))
            self._latest[size] = start, start + region.size, tensor
            return tensor, offset // size
        if not self._addressed or not 0 <= address - self._window_start < LOCAL_WINDOW_BYTES:
            return None
        return self._local_at(address, _UNSIGNED[size]), 0

    def _local_at(self, address: int, dtype: asc.DataType) -> asc.LocalTensor:
        """The tensor at an address that `local_address` gave, or at one near it."""
        offset = address % LOCAL_WINDOW_BYTES
        nearest = self._addressed.get(offset) or min(
            self._addressed.values(), key=lambda t: max(t.offset - offset, offset - t.end + 1)
        )
        as_bytes = nearest.reinterpret_cast(asc.uint8)
        return as_bytes[offset - nearest.offset :].reinterpret_cast(dtype)

    def first_elements(self, tensor: asc.LocalTensor, count: int) -> asc.LocalTensor:
        """A tensor with the size that C++ has given it."""
        end = min(tensor.end, tensor.offset + count * tensor.dtype.itemsize)
        return tensor_in(tensor.buffer, tensor.dtype, tensor.offset, end)

    def local_address(self, tensor: asc.LocalTensor) -> int:
        """An address that C++ can follow, which stands for a tensor's place on the chip."""
        if self._window is None:
            pages = mmap.mmap(-1, 2 * LOCAL_WINDOW_BYTES, access=mmap.ACCESS_COPY)
            self._window = np.frombuffer(pages, np.uint8)
            self._window_start = host_address(self._window)
            self._window_start += -self._window_start % LOCAL_WINDOW_BYTES
        self._addressed[tensor.offset] = tensor
        return self._window_start + tensor.offset

    def before_static_store(self, address: int, size: int, *_: int) -> None:
        self._run.statics.before_store(address, size)

    def resume(self) -> None:
        self._run.statics.give_to(self)

    # The tiling

    def check_tiling(self, address: int, size: int) -> None:
        if address < mmap.PAGESIZE:
            raise BadArgument("The kernel reads its tiling from a null pointer.", "Pass a tiling.")
        if place := self._run.locate(address):
            region, offset = place
            if not 0 <= offset <= len(region.bytes) - size:
                raise Fault(
                    Kind.OUT_OF_BOUNDS,
                    f"The tiling's struct has {size:,} bytes, but {region.name} holds only "
                    f"{len(region.bytes) - offset:,}.",
                    "Give the host and the kernel the same struct.",
                )

    def tiling_key_is(self, key: int) -> bool:
        self._keys_tested.append(key)
        return key == (self._run.tiling_key or 0)

    def check_tiling_key(self) -> None:
        """When a core ends: a wrong key must not look like a correct kernel."""
        key = self._run.tiling_key
        if self._keys_tested and (key or 0) not in self._keys_tested and not self._has_worked():
            given = "No tiling key was given" if key is None else f"The tiling key is {key}"
            tested = ", ".join(map(str, dict.fromkeys(self._keys_tested)))
            message = f"{given}, and the kernel has code only for {tested}. So it did nothing."
            raise BadArgument(message, "Launch with one of those as the tiling key.")

    def _has_worked(self) -> bool:
        """Whether any core has used GM for more than scalar reads, as in an ``else`` branch."""
        accesses = self._core.record.accesses()
        return bool(((accesses["pipe"] != S) | (accesses["mode"] != Mode.READ)).any())

    def system_workspace(self) -> int:
        return self._run.workspace()

    # Calls whose C++ form has no twin in Python

    def transpose_at(
        self, dtype: asc.DataType, dst: tuple[int, ...], src: tuple[int, ...], params: Any
    ) -> None:
        if not self._addressed:
            raise BadArgument("The addresses of `trans_data_to_5hd` must be from `get_phy_addr`.")
        targets, sources = ([self._local_at(each, dtype) for each in side] for side in (dst, src))
        asc.trans_data_to_5hd(targets, sources, params)

    def merged_from(self, way: int) -> int:
        return asc.get_mrg_sort_result()[way]

    # The compiler's own calls

    def set_flag_between(self, source: asc.PipeID, target: asc.PipeID, number: int) -> None:
        asc.set_flag(_event(source, target), number)

    def wait_flag_between(self, source: asc.PipeID, target: asc.PipeID, number: int) -> None:
        asc.wait_flag(_event(source, target), number)

    def print(self, address: int, size: int) -> None:
        sys.stdout.write(ctypes.string_at(address, size).decode(errors="replace"))

    # Faults

    def tick(self, *_: int) -> None:
        """The code has run for a while. This call also lets Python notice Ctrl-C."""
        now = self._core.scalar.free
        self._idle_ticks = self._idle_ticks + 1 if now == self._time_at_tick else 0
        self._time_at_tick = now
        # Once one core is stuck, the run has failed, and the others need not take as long.
        if self._idle_ticks > (2 if self._run.has_endless_loop else MOST_IDLE_TICKS):
            self._run.has_endless_loop = True
            raise Fault(
                Kind.HANG,
                f"The kernel has taken {MOST_IDLE_TICKS * BLOCKS_PER_TICK // 10**6} million steps "
                f"without issuing an instruction, and is still in this loop.",
                "Check that the loop ends. An unsigned counter is never below 0.",
            )

    def overflow(self, check: int, left: int, right: int, operation: int) -> None:
        self._core.report(Kind.OVERFLOW, *faults.overflow(check, left, right, chr(operation)))

    def bad_division(self, check: int, left: int, right: int, *_: int) -> NoReturn:
        raise faults.bad_division(check, left, right)

    def bad_index(self, check: int, index: int, *_: int) -> NoReturn:
        raise faults.bad_index(check, index)

    def crashed(self, number: int, *_: int) -> NoReturn:
        raise faults.crash(number)

    def assertion_failed(self, condition: str) -> NoReturn:
        raise faults.failed_assertion(condition)

    def stack_overflow(self, *_: int) -> NoReturn:
        message = "The kernel's variables and calls take more than 1 MiB of stack."
        raise Fault(Kind.CRASH, message, "Look for a recursion with no end, or a large array.")

    def exit(self, status: int) -> NoReturn:
        raise Fault(Kind.CRASH, f"The kernel calls exit({status}), which only the host has.")

    def not_modelled(self, what: str) -> NoReturn:
        raise NotModelled(f"This call with {what} is not modelled.")


def _pieces(address: int, size: int) -> Iterator[tuple[int, int]]:
    """The aligned accesses, of up to 8 bytes, that cover some bytes."""
    end = address + size
    while address < end:
        length = next(n for n in (8, 4, 2, 1) if address % n == 0 and address + n <= end)
        yield address, length
        address += length


def _described(address: int) -> str:
    return "a null pointer" if 0 <= address < mmap.PAGESIZE else "an address"


def _event(source: asc.PipeID, target: asc.PipeID) -> asc.HardEvent:
    name = f"{source.name}_{target.name}".replace("PIPE_", "")
    if name not in asc.HardEvent.__members__:
        raise NotModelled(f"A flag from {source.name} to {target.name} is not modelled.")
    return asc.HardEvent[name]
