"""Running a C++ program's own ``main()``. Each launch that it makes runs on the model.

``main()`` may write anywhere, so this belongs in a process of its own.
"""

import ctypes
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from ascendviz import asc
from ascendviz.asc.kernel import Launchable, launch
from ascendviz.chip import Chip
from ascendviz.cpp import faults, wire
from ascendviz.cpp.device_memory import Allocation, DeviceMemory, nearest
from ascendviz.cpp.front_end import CompiledFrontEnd, kernel_type_of
from ascendviz.cpp.host_tilings import HostTilings
from ascendviz.cpp.library import Library, Link
from ascendviz.cpp.source import KernelSource, template_name
from ascendviz.model.findings import BadArgument, Fault, Kind
from ascendviz.model.front_end import FrontEnd
from ascendviz.model.local_memory import POISON
from ascendviz.model.record import Site
from ascendviz.model.region import Region
from ascendviz.model.run import Run

# In the order of KernelMode, in tikicpulib.h. A mode says which cores run, and forbids no SyncAll.
_KERNEL_MODES = ("MIX_AIC_1_2", "MIX_AIC_1_0", "MIX_AIV_1_0", "MIX_AIC_1_1")
_ALLOCATED_NAME = re.compile(r"(\w+)\s*=[^=;]*GmAlloc|aclrtMalloc.*?&\s*\(?(?:\w+(?:\.|->))*(\w+)")


class _MainCall(ctypes.Structure):
    _fields_ = (
        ("main", ctypes.c_void_p),
        ("arguments", ctypes.POINTER(ctypes.c_char_p)),
        ("count", ctypes.c_int),
        ("status", ctypes.c_int),
    )


class Host(HostTilings):
    """A program's main(), and the services that its stand-ins for the runtime ask for.

    :param on_run: receives each launch.
    :param on_fault: receives a fault of the host's own code after which it can go on.
    """

    def __init__(
        self,
        library: Library,
        chip: Chip,
        on_run: Callable[[Run], None],
        on_fault: Callable[[Fault], None],
    ) -> None:
        super().__init__(chip)
        self._library = library
        self._on_run, self._on_fault = on_run, on_fault
        self._memory = DeviceMemory()
        self._tiling_key: int | None = None
        self._kernel_mode: str | None = None
        self._soc_name = ctypes.create_string_buffer(f"Ascend{chip.name}".encode())
        self._return_addresses: tuple[int, ...] = ()

    @property
    def site(self) -> Site | None:
        """The line of the host's code that made the latest request."""
        return self._library.lines.site(self._return_addresses)

    def run_main(self, arguments: Sequence[str]) -> int:
        """Run the program, and return its exit code. A `Fault` ends it early."""
        texts = (ctypes.c_char_p * (len(arguments) + 1))(*map(os.fsencode, arguments))
        call = _MainCall(self._library.address_of("main"), texts, len(arguments))
        body = self._library.address_of("ascendviz_call_main")
        try:
            with self._library.catching_crashes():
                self._library.run(body, ctypes.addressof(call), Link(self._receive, is_core=False))
        except SystemExit as stop:
            return int(stop.code or 0)
        return int(call.status)

    def _receive(self, message: bytes, offset: int, *last: int) -> int:
        head, words = wire.split(message)
        self._return_addresses, name, _ = wire.read_head(head)
        service = getattr(self, f"_serve_{name[1:]}", None) if name[0] == "@" else None
        if service is None:
            raise BadArgument(
                "The host makes a call that only a kernel can make.",
                "Launch the kernel with <<<blocks, nullptr, stream>>>, or with ICPU_RUN_KF.",
            )
        return service(*map(wire.plain_value, words), *last) or 0

    # Memory

    def _serve_allocate(self, size: int) -> int:
        """aclrtMalloc's memory holds no value until something writes it."""
        allocation = self._allocate(size, is_unwritten=True)
        allocation.array[:] = POISON
        return allocation.address

    def _serve_allocate_zeros(self, size: int) -> int:
        """The host writes GmAlloc's memory directly, so it always counts as written."""
        return self._allocate(size, is_unwritten=False).address

    def _allocate(self, size: int, is_unwritten: bool) -> Allocation:
        if self._memory.size + size > self._chip.hbm_bytes:
            raise BadArgument(
                f"{size:,} more bytes do not fit in the {self._chip.hbm_bytes >> 30} GiB of the "
                f"{self._chip.name}'s GM."
            )
        site = self.site
        named = _ALLOCATED_NAME.search(site.text) if site else None
        return self._memory.allocate(named[1] or named[2] if named else "gm", size, is_unwritten)

    def _serve_free(self, address: int) -> None:
        allocation = nearest(self._memory.allocations, address)
        if allocation and allocation.address == address:
            self._memory.free(allocation)
        elif address:
            self._on_fault(BadArgument("This frees GM that is not allocated, or frees it again."))

    def _serve_check_copy(self, target: int, capacity: int, source: int, size: int) -> None:
        if size > capacity:
            raise BadArgument(f"This writes {size:,} bytes, and says that {capacity:,} fit.")
        for address, verb in ((source, "reads"), (target, "writes")):
            if allocation := nearest(self._memory.allocations, address):
                start, room = address - allocation.address, allocation.array.nbytes
                if not 0 <= start <= room - size:
                    raise Fault(
                        Kind.OUT_OF_BOUNDS,
                        f"The host {verb} bytes {start:,} to {start + size:,} of "
                        f"{allocation.name}, which has {room:,}.",
                    )
                allocation.is_unwritten &= address != target

    # Launching

    def _serve_set_tiling_key(self, key: int) -> None:
        self._tiling_key = key

    def _serve_set_kernel_mode(self, mode: int) -> None:
        self._kernel_mode = _KERNEL_MODES[mode]

    def _serve_launch(
        self, name: str, blocks: int, body: int, closure: int, *pointers: int
    ) -> None:
        kernel = self._kernel_called(name, len(pointers))
        allocations = self._named_allocations(kernel, pointers)
        site = Site(kernel.file, kernel.line, kernel.name) if kernel else self.site
        declared = kernel and kernel_type_of(kernel, self._tiling_key)
        front_end = _LaunchedKernel(
            self._library,
            site or Site("", 0, name),
            {label: allocation.array for label, allocation in allocations.items()},
            declared or self._kernel_mode,
            self._tiling_key,
        )
        front_end.attach(body, closure, allocations)
        unwritten = [each for each in allocations.values() if each.is_unwritten]
        outputs = [allocation.array for allocation in unwritten]
        try:
            run = launch(front_end, blocks, chip=self._chip, strict=False, outputs=outputs)
        except ValueError as error:
            raise BadArgument(str(error)) from None
        for label, allocation in allocations.items():
            allocation.is_unwritten &= label not in front_end.reached
        self._on_run(run)

    def _kernel_called(self, name: str, argument_count: int) -> KernelSource | None:
        """ICPU_RUN_KF is often given a variable or a lambda. Then the only kernel must be meant."""
        kernels = self._library.build.kernels
        named = [kernel for kernel in kernels if kernel.name == template_name(name)] or kernels
        fitting = [kernel for kernel in named if len(kernel.parameters) == argument_count]
        return fitting[0] if len(fitting) == 1 else None

    def _named_allocations(
        self, kernel: KernelSource | None, pointers: Sequence[int]
    ) -> dict[str, Allocation]:
        """All allocations, since one may hold the address of another. Arguments come first, under
        the kernel's names for them."""
        names: dict[Allocation, str] = {}
        for number, pointer in enumerate(pointers):
            if allocation := nearest(self._memory.allocations, pointer):
                is_whole = kernel is not None and pointer == allocation.address
                name = kernel.parameters[number] if kernel and is_whole else allocation.name
                names.setdefault(allocation, name)
        for allocation in self._memory.allocations:
            names.setdefault(allocation, allocation.name)
        named: dict[str, Allocation] = {}
        for allocation, name in names.items():
            named[f"{name}_{len(named)}" if name in named else name] = allocation
        return named

    # The rest

    def _serve_chip_fact(self, name: str) -> int:
        return int(getattr(self._chip, name))

    def _serve_soc_name(self) -> int:
        return ctypes.addressof(self._soc_name)

    def _serve_resume(self) -> None:
        """The statics are the host's again already, since each run ends by restoring them."""

    def _serve_exit(self, status: int) -> NoReturn:
        raise SystemExit(status)

    def _serve_overflow(self, check: int, left: int, right: int, operation: int) -> None:
        self._on_fault(Fault(Kind.OVERFLOW, *faults.overflow(check, left, right, chr(operation))))

    def _serve_bad_division(self, check: int, left: int, right: int, *_: int) -> NoReturn:
        raise faults.bad_division(check, left, right)

    def _serve_bad_index(self, check: int, index: int, *_: int) -> NoReturn:
        raise faults.bad_index(check, index)

    def _serve_crashed(self, number: int, *_: int) -> NoReturn:
        raise faults.crash(number)

    def _serve_assertion_failed(self, condition: str) -> NoReturn:
        raise faults.failed_assertion(condition)


class _LaunchedKernel(CompiledFrontEnd, Launchable):
    """A kernel that C++ has bound to its arguments. It sees GM at the allocations' addresses."""

    def attach(self, body: int, closure: int, allocations: dict[str, Allocation]) -> None:
        self._closure = body, closure
        self._labels = {allocation: label for label, allocation in allocations.items()}
        self._allocations = sorted(allocations.values(), key=lambda each: each.address)
        self.reached: set[str] = set()  #: the allocations that the kernel has used

    def bind(self, /, *args: Any, **kwargs: Any) -> FrontEnd:
        return self

    def start(self) -> tuple[int, int]:
        self._regions = {each: self.memory.find(label) for each, label in self._labels.items()}
        return self._closure

    def locate(self, address: int) -> tuple[Region, int] | None:
        allocation = nearest(self._allocations, address)
        if allocation is None:
            return None
        self.reached.add(self._labels[allocation])
        return self._regions[allocation], address - allocation.address

    def workspace(self) -> int:
        labelled = self._labels.items()
        return next((each.address for each, label in labelled if "workspace" in label.lower()), 0)

    def note_type(self, region: Region, dtype: asc.DataType) -> None:
        """Allocated memory has no type, and findings should count elements, not bytes."""
        if region.array.dtype.itemsize == 1:
            region.array = region.bytes.view(dtype.dtype)
