"""A front end is all that the model knows about the language in which a kernel is written."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from ascendviz._support.types import Array
from ascendviz.model.core import Core
from ascendviz.model.global_memory import GlobalMemory, Placeholder
from ascendviz.model.record import Numbered, Site


class Stack(NamedTuple):
    """What can be seen of a kernel at one call."""

    callers: tuple[Site, ...] = ()  # the lines that led to it, the nearest first
    numbers: tuple[str, ...] = ()  # such as "row = 3", for its function's variables that hold one


class FrontEnd(ABC):
    """A kernel, bound to the arguments of one launch. A relaunch uses it again.

    :param site: where the kernel is defined.
    :param arrays: its arguments in GM, by name.
    :param kernel_type: a key of `roster.CORES_PER_BLOCK`, or None if the kernel declares none.
    """

    #: Whether the kernel's own code follows pointers into GM. See `GlobalMemory.mapped`.
    needs_real_addresses = False

    def __init__(
        self,
        site: Site,
        arrays: Mapping[str, Array | Placeholder],
        kernel_type: str | None = None,
        auto_sync: bool = True,
    ) -> None:
        self.site, self.arrays = site, dict(arrays)
        self.kernel_type, self.auto_sync = kernel_type, auto_sync
        self.sites: Numbered[Site] = Numbered()

    def site_number(self, site: Site) -> int:
        """The number by which the record knows a line."""
        return self.sites.number(site)

    def running(self, memory: GlobalMemory) -> AbstractContextManager[object]:
        """Surrounds one whole run."""
        return nullcontext()

    def stack(self, site: int) -> Stack:
        """Where the running kernel is, as it makes a call at `site`. Only the stepper asks."""
        return Stack(self.sites[site].callers)

    @abstractmethod
    def run_kernel(self, core: Core) -> None:
        """Run the kernel on one core. Other cores run whenever it has to wait."""

    @abstractmethod
    def current_site(self, core: Core) -> int:
        """The number of the line that is making a call. It is asked at every call."""

    @abstractmethod
    def variable_name(self, core: Core, thing: object) -> str | None:
        """What the kernel calls a queue, a buffer or a tensor, if that can be told."""

    @abstractmethod
    def loop_state(self, core: Core) -> object | None:
        """A copy of where the kernel is, and of all its variables, to compare with a later one.

        Two equal copies must mean that the kernel will do the same again. So it is None if some
        state cannot be seen, and may be None outside a loop that could be endless.
        """

    @abstractmethod
    def spell(self, code: str) -> str:
        """A name or a call, given as pyasc spells it, as the kernel's language spells it."""
