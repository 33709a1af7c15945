"""`jit` marks a function as a kernel, and `launch` runs it on the model."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from types import MethodType
from typing import Any, overload

import numpy as np

from ascendviz._support.tracebacks import hides_own_frames
from ascendviz._support.types import Array
from ascendviz.asc.arguments import from_torch
from ascendviz.asc.enums import KernelType
from ascendviz.asc.python_front_end import PythonFrontEnd
from ascendviz.asc.reach import can_call
from ascendviz.asc.scalars import active_compiler
from ascendviz.asc.with_loops import with_loops
from ascendviz.chip import Chip, load_chip
from ascendviz.model.arrivals import Arrival
from ascendviz.model.core import running
from ascendviz.model.findings import NotModelled
from ascendviz.model.front_end import FrontEnd
from ascendviz.model.global_memory import Placeholder, Pointer
from ascendviz.model.launch import MAX_INSTRUCTIONS, Launch, prepare_memory, roster_for
from ascendviz.model.roster import CORES_PER_BLOCK
from ascendviz.model.run import Run
from ascendviz.model.simulate import simulate

# pyasc's options that only steer its compiler, and so change nothing here.
COMPILER_OPTIONS = {
    "always_compile",
    "auto_sync_log",
    "bisheng_options",
    "capture_exceptions",
    "debug",
    "ir_multithreading",
    "opt_level",
    "print_ir_before_all",
    "run_passes",
    "strip_loc",
    "verify_sync",
}
OPTIONS = {*COMPILER_OPTIONS, "auto_sync", "insert_sync", "kernel_type", "matmul_cube_only"}


class Launchable(ABC):
    """A kernel in either language. ``kernel[blocks](...)`` launches it and returns a `Run`."""

    @abstractmethod
    def bind(self, /, *args: Any, **kwargs: Any) -> FrontEnd:
        """The kernel with the arguments of one launch."""

    def __getitem__(self, options: int | tuple[int, Any]) -> Callable[..., Run]:
        blocks = options[0] if isinstance(options, tuple) else options  # pyasc adds a stream
        return functools.partial(launch, self, blocks)


class Kernel(Launchable):
    """A function marked with `jit`. ``kernel[blocks](...)`` launches it and returns a `Run`."""

    def __init__(
        self,
        function: Callable[..., Any],
        auto_sync: bool = True,
        kernel_type: KernelType | None = None,
        matmul_cube_only: bool = False,
        insert_sync: bool | None = None,
        **options: Any,
    ) -> None:
        unknown = [name for name, on in options.items() if name not in COMPILER_OPTIONS and on]
        kind = getattr(kernel_type, "name", kernel_type)
        if unknown or kind not in (None, *CORES_PER_BLOCK):
            raise NotModelled(
                f"asc.jit's option {unknown[0] if unknown else kind} is not modelled."
            )
        self.function = with_loops(function)
        self.auto_sync, self.insert_sync = auto_sync, insert_sync
        self.options = options | {
            "auto_sync": auto_sync,
            "insert_sync": insert_sync,
            "kernel_type": kernel_type,
            "matmul_cube_only": matmul_cube_only,
        }
        self.kernel_type = str(kind) if kind else "AIC_ONLY" if matmul_cube_only else None
        functools.update_wrapper(self, function)

    def bind(self, /, *args: Any, **kwargs: Any) -> FrontEnd:
        kernel_type = self.kernel_type
        if kernel_type is None and can_call(self.function, "register_matmul"):
            kernel_type = "MIX_AIC_1_2"  # as pyasc decides
        front_end = PythonFrontEnd(self.function, args, kwargs, kernel_type, self.auto_sync)
        front_end.matmul_cube_only = bool(self.options["matmul_cube_only"])
        front_end.insert_sync = self.insert_sync
        return front_end

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """An ordinary call: of a helper by a kernel, or by the host, on plain numbers."""
        if running.get(None) is None and any(hasattr(a, "nbytes") and a.shape for a in args):
            name = self.function.__name__
            raise TypeError(f"Say how many cores should run {name}, as in {name}[8](...).")
        if compiler := active_compiler.get():
            return compiler.call_helper(self.function, args, kwargs)
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<kernel {self.function.__name__}>"


@overload
def jit(fn: Callable[..., Any], **options: Any) -> Kernel: ...
@overload
def jit(fn: None = None, **options: Any) -> Callable[[Callable[..., Any]], Kernel]: ...
def jit(fn: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Mark a function as a kernel. It takes pyasc's options, such as ``auto_sync=False``."""
    return functools.partial(Kernel, **options) if fn is None else Kernel(fn, **options)


@hides_own_frames
def launch(
    kernel: Launchable,
    blocks: int,
    /,
    *args: Any,
    chip: Chip | str = "910B1",
    strict: bool = True,
    values: bool = True,
    auto_sync: bool | None = None,
    outputs: Iterable[Array | Placeholder] = (),
    pointers: Iterable[Pointer] = (),
    arrivals: Iterable[Arrival] = (),
    drop: Collection[str] = (),
    progress: int | None = None,
    max_instructions: int = MAX_INSTRUCTIONS,
    **kwargs: Any,
) -> Run:
    """Run `kernel` once for each of `blocks`, on the model.

    NumPy arrays, and torch tensors on the CPU, are written in place.

    :param chip: a `Chip` or its name.
    :param strict: raise `KernelError` on an error. If False, return the run as far as it went.
    :param values: if False, skip the arithmetic and keep the timing and the checks. A
        `Placeholder` may then stand for an array.
    :param auto_sync: overrides the kernel's own setting.
    :param outputs: arrays to fill with poison and mark as unwritten first.
    :param pointers: arrays that the kernel reaches through stored addresses.
    :param arrivals: writes from another device.
    :param drop: ids from `Run.sync_points`, to knock out. Without its wait, a flag pair or a
        queue's hand-over orders nothing; without its set, the wait hangs.
    :param progress: whether to count instructions on stderr after two seconds, as it does unless
        ``ASCENDVIZ_QUIET=1``; or about how many to expect, which makes the count a bar.
    :param max_instructions: a core that issues more ends the launch, as a ``hang``. So do all
        the cores together, if they issue ten times as many.
    """
    if not isinstance(kernel, Launchable):
        raise TypeError(f"{kernel!r} is not a kernel. Mark the function with @asc.jit.")
    chip = load_chip(chip)
    front_end = kernel.bind(*args, **kwargs)
    roster = roster_for(front_end, blocks)
    if isinstance(outputs := from_torch("An output", outputs), np.ndarray | Placeholder):
        outputs = [outputs]
    outputs = [from_torch("An output", output) for output in outputs]
    memory, landings = prepare_memory(front_end.arrays, chip, values, outputs, pointers, arrivals)
    run = simulate(
        Launch(
            front_end,
            roster,
            chip,
            memory,
            landings,
            values=values,
            auto_sync=front_end.auto_sync if auto_sync is None else auto_sync,
            max_instructions=max_instructions,
            drop=drop,
            progress=progress,
        )
    )
    return run.check() if strict else run
