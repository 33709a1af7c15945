"""On the chip each core has its own static variables, and they start afresh at each launch.

Here all cores share one library. So each core's changes are noted, taken out when another core
runs, and put back when it runs again.
"""

import ctypes

Span = tuple[int, int]  # an address and a size


class Statics:
    """The static variables of one library, during one run."""

    def __init__(self) -> None:
        self._owner: object = None
        self._before: dict[Span, bytes] = {}  # what the owner has overwritten, the earliest first
        self._put_aside: dict[object, dict[Span, bytes]] = {}

    def before_store(self, address: int, size: int) -> None:
        """The running core is about to write these bytes."""
        if (address, size) not in self._before:
            self._before[address, size] = ctypes.string_at(address, size)

    def values(self) -> dict[Span, bytes]:
        """What the running core has written."""
        return {span: ctypes.string_at(*span) for span in self._before}

    def give_to(self, owner: object) -> None:
        """Let the library hold the values of `owner`. For None, they are its first values."""
        if owner is self._owner:
            return
        if self._before:
            self._put_aside[self._owner] = self.values()
        for (address, size), content in reversed(self._before.items()):
            ctypes.memmove(address, content, size)
        self._owner, self._before = owner, {}
        for (address, size), content in self._put_aside.pop(owner, {}).items():
            self.before_store(address, size)
            ctypes.memmove(address, content, size)
