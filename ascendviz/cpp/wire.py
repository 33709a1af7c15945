"""Reading the messages that compiled code sends. include/ascendviz/wire.h writes them.

A message is the stack's return addresses, the name of what is called, and a tagged word for each
argument.
"""

import ctypes
import struct
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import NamedTuple

_WORD = struct.Struct("qQqq")
_NUMBER = struct.Struct("Q")


class Tag(IntEnum):
    """What a word holds."""

    SIGNED = 0
    UNSIGNED = 1
    BOOLEAN = 2
    REAL = 3
    TEXT = 4
    TYPE = 5
    ENUM = 6
    HANDLE = 7
    LOCAL = 8
    GLOBAL = 9
    ADDRESS = 10
    RECORD = 11
    LIST = 12
    HINT = 13


Word = tuple[int, int, int, int]  # a tag, the address of a name, and two numbers


class Head(NamedTuple):
    """Who calls what."""

    return_addresses: tuple[int, ...]
    name: str  #: a function of `asc`; with a "." before it, a method; with an "@", a service
    keywords: list[str]  #: of the last arguments


def split(message: bytes) -> tuple[bytes, Iterator[Word]]:
    """A message's head, not yet read, and its words."""
    end = (message[0] + 2) * _NUMBER.size  # the first number counts the return addresses
    return message[:end], _WORD.iter_unpack(message[end:])


def read_head(head: bytes) -> Head:
    _, *return_addresses, name = (number for (number,) in _NUMBER.iter_unpack(head))
    function, *keywords = text_at(name).split()
    return Head(tuple(return_addresses), function, keywords)


@cache
def text_at(address: int) -> str:
    """A string literal of a library. Libraries stay loaded, so it never changes."""
    return ctypes.string_at(address).decode(errors="replace")


def plain_value(word: Word) -> int | float | str:
    """A number or a text."""
    tag, name, number, _ = word
    if tag == Tag.SIGNED:
        return number
    if tag == Tag.UNSIGNED:
        return number % 2**64
    if tag == Tag.BOOLEAN:
        return bool(number)
    if tag == Tag.REAL:
        return float(struct.unpack("d", struct.pack("q", number))[0])
    return text_at(name)
