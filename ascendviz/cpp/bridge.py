"""Turning the messages of compiled code into calls of `asc`.

A loop sends the same few messages again and again, and so does every core. Each is decoded once.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from ascendviz import asc
from ascendviz.cpp import wire
from ascendviz.cpp.lines import LineTable
from ascendviz.cpp.names import language
from ascendviz.cpp.services import Services, Surroundings, known
from ascendviz.cpp.wire import Tag, Word
from ascendviz.model.core import Core
from ascendviz.model.findings import BadArgument, Fault, Kind, NotModelled
from ascendviz.model.record import Site
from ascendviz.model.region import Region

MOST_KEPT = 50_000  # decoded messages. Some loops make a new one each time round.
_NUMBERS = int, float
SERVICES = 1  # the number of a core's `Services`, among its objects


class _Callee(NamedTuple):
    name: str
    keywords: list[str]
    site: int


class _Call(NamedTuple):
    function: Callable[..., Any]
    owner: int  # the number of the core's object that comes first among the arguments, or 0
    arguments: list[Any]
    sliding: int  # which argument is the GlobalTensor whose offset comes apart from the message
    site: int


class Bridge:
    """The calls of one run.

    :param site_number: numbers a line for the record. It is given None for no line of the user's.
    :param note_type: is told the type in which the kernel sees an array.
    """

    def __init__(
        self,
        lines: LineTable,
        run: Surroundings,
        site_number: Callable[[Site | None], int],
        note_type: Callable[[Region, asc.DataType], None],
    ) -> None:
        self._lines, self._run = lines, run
        self._site_number, self._note_type = site_number, note_type
        self._names = language()
        self._callees: dict[bytes, _Callee] = {}
        self._calls: dict[bytes, _Call] = {}
        self._values: dict[Word, Any] = {}
        # Cores can share a LocalTensor, so its number holds for the run. Queues are a core's own.
        self._tensors: list[Any] = [None]
        self._tensor_numbers: dict[asc.LocalTensor, int] = {}
        self.first_sites: dict[object, int] = {}  #: where each tensor came from

    def callback(self, core: Core, services: Services) -> Callable[..., int | float]:
        """The function that receives one core's messages."""
        objects: list[Any] = [None, services]
        calls, tensor_numbers = self._calls, self._tensor_numbers

        def receive(message: bytes, offset: int, *last: float) -> int | float:
            """`offset` and the `last` arguments change too often to be in the message."""
            call = calls.get(message) or self._decode(message, core, objects)
            function, owner, arguments, sliding, core.site = call
            if offset:
                arguments = arguments.copy()
                tensor = arguments[sliding]
                arguments[sliding] = tensor[offset // tensor.dtype.itemsize]
            if owner:
                result = function(objects[owner], *arguments, *last)
            else:
                result = function(*arguments, *last)
            if result is None:
                return 0
            if type(result) is asc.LocalTensor:
                return tensor_numbers.get(result) or self._new_tensor(result, core.site)
            if isinstance(result, _NUMBERS):
                return result
            if hasattr(known(result), "__float__"):  # one of NumPy's numbers
                return result  # type: ignore[no-any-return]
            objects.append(result)
            return len(objects) - 1

        return receive

    def _new_tensor(self, tensor: asc.LocalTensor, site: int) -> int:
        self.first_sites[tensor] = site
        self._tensor_numbers[tensor] = len(self._tensors)
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def _decode(self, message: bytes, core: Core, objects: list[Any]) -> _Call:
        head, unread = wire.split(message)
        name, keywords, core.site = self._callees.get(head) or self._new_callee(head)
        words = list(unread)
        owner = 0
        if name[0] == "@":
            owner = SERVICES
        elif words and words[0][0] == Tag.HANDLE:
            owner = _checked_handle(words.pop(0)[2], objects)
        arguments = self._arguments(words, core, objects)
        function = self._function(name, objects[owner] if owner else next(iter(arguments), None))
        if keywords:
            function = partial(_with_keywords, function, keywords)
        sliding = next((n for n, a in enumerate(arguments) if type(a) is asc.GlobalTensor), 0)
        call = _Call(function, owner, arguments, sliding, core.site)
        if all(word[0] != Tag.HANDLE for word in words):
            if len(self._calls) == MOST_KEPT:
                self._calls.clear()
                self._values.clear()
            self._calls[message] = call
        return call

    def _new_callee(self, head: bytes) -> _Callee:
        return_addresses, name, keywords = wire.read_head(head)
        site = self._site_number(self._lines.site(return_addresses))
        return self._callees.setdefault(head, _Callee(name, keywords, site))

    def _function(self, name: str, first: object) -> Any:
        if name[0] not in "@.":
            return self._names[name]
        if not hasattr(type(first), name[1:]):
            raise BadArgument("Only the host can make this call, and this is a kernel.")
        return getattr(type(first), name[1:])

    def _arguments(self, words: Iterable[Word], core: Core, objects: list[Any]) -> list[Any]:
        arguments: list[Any] = []
        for word in words:
            tag, name, number, _ = word
            if word in self._values:
                arguments.append(self._values[word])
            elif tag == Tag.HANDLE:
                arguments.append(objects[_checked_handle(number, objects)])
            elif tag in (Tag.RECORD, Tag.LIST):
                first = len(arguments) - number
                items = arguments[first:]
                arguments[first:] = [tuple(items) if tag == Tag.LIST else self._record(name, items)]
            elif tag == Tag.HINT:
                hinted = arguments[-1] = arguments[-1][0]
                hinted.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE, asc.CacheRwMode(number))
            elif tag <= Tag.TEXT:
                arguments.append(wire.plain_value(word))
            else:
                with core.as_one_call():
                    arguments.append(self._values.setdefault(word, self._value(word)))
        return arguments

    def _record(self, name: int, fields: list[Any]) -> Any:
        kind = self._names[wire.text_at(name)]
        return kind(**dict(zip(kind._fields, fields, strict=False)))

    def _value(self, word: Word) -> Any:
        tag, name, first, second = word
        match tag:
            case Tag.TYPE:
                return self._dtype(name)
            case Tag.ENUM:
                return self._names[wire.text_at(name)](first)
            case Tag.LOCAL:
                return self._local(first, second, self._dtype(name))
            case Tag.GLOBAL:
                return self._global(first, second, self._dtype(name))
        place = self._run.locate(first)
        return place and asc.GlobalAddress(*place, asc.uint8)

    def _dtype(self, name: int) -> asc.DataType:
        text = wire.text_at(name)
        if text not in self._names:
            kind = text.partition("= ")[2].removesuffix("]")
            raise NotModelled(f"A tensor of {kind} is not modelled.")
        dtype: asc.DataType = self._names[text]
        return dtype

    def _local(self, number: int, offset: int, dtype: asc.DataType) -> asc.LocalTensor:
        if not 0 < number < len(self._tensors):
            raise BadArgument(
                "A LocalTensor of this call has no memory.",
                "Give it the result of `alloc_tensor`, `deque` or `get` first.",
            )
        tensor: asc.LocalTensor = self._tensors[number]
        if offset % tensor.dtype.itemsize:
            tensor = tensor.reinterpret_cast(asc.uint8)
        return tensor[offset // tensor.dtype.itemsize].reinterpret_cast(dtype)

    def _global(self, address: int, size: int, dtype: asc.DataType) -> asc.GlobalTensor:
        if address == 0:
            raise BadArgument(
                "A GlobalTensor of this call has no address, or a null one.",
                "Call `set_global_buffer` on it first.",
            )
        place = self._run.locate(address)
        if place is None:
            raise Fault(
                Kind.OUT_OF_BOUNDS,
                "A GlobalTensor of this call points far from every array of the launch.",
                "Check the offset given to `set_global_buffer`. The host's own memory is not GM.",
            )
        self._note_type(place[0], dtype)
        tensor = asc.GlobalTensor()
        # A size that has wrapped round limits nothing, as on the chip.
        count = size // dtype.itemsize if 0 < size < 2**60 else None
        tensor.set_global_buffer(asc.GlobalAddress(*place, dtype), count)
        return tensor


def _checked_handle(number: int, objects: list[Any]) -> int:
    if not SERVICES < number < len(objects):
        raise Fault(
            Kind.QUEUE_MISUSE,
            "A TPipe, queue or buffer of this call was never constructed on this core.",
            "Check the pointer to it. Make it a local variable of the kernel, or a member of one.",
        )
    return number


def _with_keywords(function: Callable[..., Any], keywords: list[str], *arguments: Any) -> Any:
    plain = len(arguments) - len(keywords)
    return function(*arguments[:plain], **dict(zip(keywords, arguments[plain:], strict=True)))
