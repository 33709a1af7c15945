"""What can go wrong in compiled code between two calls, in words. The runtime's hooks report it."""

import ctypes
import signal

from ascendviz.cpp.wire import text_at
from ascendviz.model.findings import Fault, Kind, Words

# The compiler describes each check with its place in the source, and then pointers to types.
_PLACE_BYTES = 16
_SIGNAL_CAUSES = {
    signal.SIGSEGV: "it used a pointer to no memory, or ran out of stack",
    signal.SIGBUS: "it used a pointer to no memory",
    signal.SIGABRT: "an assertion failed, or it called abort()",
    signal.SIGFPE: "it divided by zero",
}


class _IntegerType:
    """The `number`-th type in the description of a check."""

    def __init__(self, check: int, number: int = 0) -> None:
        address = ctypes.c_uint64.from_address(check + _PLACE_BYTES + 8 * number).value
        details = ctypes.c_uint16.from_address(address + 2).value
        self.is_signed, self.bits = bool(details & 1), 1 << (details >> 1)
        self.name = text_at(address + 4).split("'")[1]

    def value(self, word: int) -> int:
        word %= 1 << self.bits
        return word - (1 << self.bits) if self.is_signed and word >> (self.bits - 1) else word


def overflow(check: int, left: int, right: int, operation: str) -> Words:
    """A signed result that does not fit its type."""
    kind = _IntegerType(check)
    calculation = f"{kind.value(left):,} {operation} {kind.value(right):,}"
    return (
        f"{calculation} does not fit in {kind.name}, which has {kind.bits} bits. C++ leaves the "
        f"result undefined.",
        "Cast an operand to int64_t first." if kind.bits < 64 else "Check the operands.",
    )


def bad_division(check: int, left: int, right: int) -> Fault:
    kind = _IntegerType(check)
    if kind.value(right) != 0:
        return Fault(Kind.OVERFLOW, *overflow(check, left, right, "/"))
    message = f"{kind.value(left):,} is divided by zero."
    return Fault(Kind.CRASH, message, "Check the tiling, and handle an empty input first.")


def bad_index(check: int, index: int) -> Fault:
    array, number = _IntegerType(check, 0).name, _IntegerType(check, 1).value(index)
    return Fault(Kind.OUT_OF_BOUNDS, f"Index {number:,} is outside this array, a {array}.")


def crash(number: int) -> Fault:
    name = signal.Signals(number)
    cause = _SIGNAL_CAUSES.get(name, "it reached a trap, or code that should be unreachable")
    return Fault(
        Kind.CRASH, f"The code crashed with {name.name}, at or just after this line: {cause}."
    )


def failed_assertion(condition: str) -> Fault:
    return Fault(Kind.CRASH, f"An assertion failed: {condition}")
