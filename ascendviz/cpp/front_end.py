"""A compiled kernel, as the model sees it."""

import linecache
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ascendviz import asc
from ascendviz._support.types import Array
from ascendviz.cpp import spelling
from ascendviz.cpp.bridge import Bridge
from ascendviz.cpp.library import Library, Link
from ascendviz.cpp.services import Services
from ascendviz.cpp.source import KernelSource
from ascendviz.cpp.statics import Statics
from ascendviz.model.core import Core
from ascendviz.model.findings import BadArgument, NotModelled
from ascendviz.model.front_end import FrontEnd
from ascendviz.model.global_memory import GlobalMemory
from ascendviz.model.record import Site
from ascendviz.model.region import Placeholder, Region

_VARIABLE = r"\w+(?:\[[^\]]*\])?"
_BUFFER_NAME = re.compile(rf"InitBuffer\s*\(\s*[^,]*?({_VARIABLE})\s*,")
_TENSOR_NAME = re.compile(rf"({_VARIABLE})\s*=[^=]|(\w+)\s*[({{]\s*(?:\w+::)*\w*Position::")


def kernel_type_of(kernel: KernelSource, tiling_key: int | None) -> str | None:
    """The type that a kernel declares for a tiling key."""
    return kernel.kernel_type_by_key.get(str(tiling_key), kernel.kernel_type)


class CompiledFrontEnd(FrontEnd):
    """Runs ``body(argument)`` of a library on each core. A subclass says where GM is."""

    def __init__(
        self,
        library: Library,
        site: Site,
        arrays: Mapping[str, Array | Placeholder],
        kernel_type: str | None,
        tiling_key: int | None,
    ) -> None:
        inferred = library.build.inferred_types.get(site.function)
        super().__init__(site, arrays, kernel_type or inferred)
        self.library, self.tiling_key = library, tiling_key
        if library.build.has_code_for_one_core_kind and "AIC" in (self.kernel_type or ""):
            raise NotModelled(
                "Choosing a core's code with #if and __DAV_C220_CUBE__ is not modelled. Use "
                "`if ASCEND_IS_AIC` and `if ASCEND_IS_AIV`."
            )

    @abstractmethod
    def locate(self, address: int) -> tuple[Region, int] | None:
        """The array that C++ reaches at an address, and the byte offset in it."""

    @abstractmethod
    def workspace(self) -> int:
        """The address of the kernel's workspace, or 0."""

    @abstractmethod
    def start(self) -> tuple[int, int]:
        """The body and its argument, for the run on `memory` that is beginning."""

    def note_type(self, region: Region, dtype: asc.DataType) -> None:
        """The kernel sees an array as `dtype`."""

    @contextmanager
    def running(self, memory: GlobalMemory) -> Iterator[None]:
        self.memory, self.statics, self.has_endless_loop = memory, Statics(), False
        self._bridge = Bridge(
            self.library.lines,
            self,
            lambda site: self.site_number(site or self.site),
            self.note_type,
        )
        self._links: dict[Core, Link] = {}
        self._names_given: dict[tuple[Core, int], int] = {}
        self._body, self._argument = self.start()
        try:
            with self.library.catching_crashes():
                yield
        finally:
            self.statics.give_to(None)
            del self.memory, self._bridge, self._links, self._names_given

    def run_kernel(self, core: Core) -> None:
        services = Services(core, self)
        link = self._links[core] = Link(self._bridge.callback(core, services), is_core=True)
        try:
            self.library.run(self._body, self._argument, link)
        except NotModelled as error:
            site = self.sites[core.site]
            message = core.findings.spelled(str(error))
            raise NotModelled(f"{message}\n    {site}  {site.text}") from None
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            raise BadArgument(f"An argument of this call is wrong: {error}.") from None
        finally:
            del self._links[core]
        services.check_tiling_key()

    def current_site(self, core: Core) -> int:
        return core.site

    def variable_name(self, core: Core, thing: object) -> str | None:
        """C++ keeps no names, so this one is read from the line that set the variable up."""
        if isinstance(thing, asc.LocalTensor):
            return self._tensor_name(thing)
        site = self.sites[core.site]
        statement = site.text
        if not statement.endswith(";"):
            statement += linecache.getline(site.file, site.line + 1)
        names: list[str] = _BUFFER_NAME.findall(statement)
        # One line can set up several buffers, and a loop can come back to it.
        turn = self._names_given[core, site.line] = self._names_given.get((core, site.line), -1) + 1
        return names[turn % len(names)] if names else None

    def _tensor_name(self, tensor: asc.LocalTensor) -> str | None:
        """The name of a tensor that was placed by hand, perhaps by a helper that returns it."""
        first_sites = self._bridge.first_sites
        if tensor not in first_sites:
            return None
        site = self.sites[first_sites[tensor]]
        for line in (site, *site.callers):
            if names := ["".join(found) for found in _TENSOR_NAME.findall(line.text)]:
                siblings = [
                    each for each in first_sites if first_sites[each] == first_sites[tensor]
                ]
                return names[siblings.index(tensor) % len(names)]
        return None

    def loop_state(self, core: Core) -> object:
        link = self._links.get(core)
        return link and (link.stack(), self.statics.values())

    def spell(self, code: str) -> str:
        return spelling.spell(code)
