"""Making the function for a vector call, from its forms and its decoder."""

from collections.abc import Callable, Hashable
from inspect import Parameter, Signature
from typing import Any

from ascendviz.asc.dtypes import to_scalar
from ascendviz.asc.pyasc_names import unknown_keyword
from ascendviz.asc.tensors import LocalTensor
from ascendviz.asc.vector.decoder import VectorDecoder
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument
from ascendviz.model.instruction import Instruction

# For a call that the chip does in several steps. It takes the core, the instruction, the leading
# arguments by name, and the scalar operand.
Issue = Callable[[Core, Instruction, dict[str, Any], Any], None]
MASKED = "mask repeat_times repeat_params is_set_mask"
_SWITCHES: dict[str, Any] = {"is_set_mask": True, "cal_index": False}  # with their defaults


class _Forms:
    """The ways to call one function. Each is a list of parameters."""

    def __init__(self, name: str, forms: list[list[str]], defaults: dict[str, Any]) -> None:
        self.name, self._forms, self._defaults = name, forms, defaults
        self.signatures = [_signature(form, defaults) for form in forms]
        # C++ has isSetMask in forms where pyasc has not, so every form takes it as a keyword.
        switch = Parameter("is_set_mask", Parameter.KEYWORD_ONLY, default=True)
        self.cpp_signatures = [
            form
            if switch.name in form.parameters
            else Signature([*form.parameters.values(), switch])
            for form in self.signatures
        ]

    def bind(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        """The arguments by name, in the order of the first form that they fit."""
        for form in self._forms:
            rest = form[len(args) :]
            if "is_set_mask" in keywords and "is_set_mask" not in form:
                rest = [*rest, "is_set_mask"]
            given = self._defaults | keywords
            if len(args) > len(form) or keywords.keys() - rest or not given.keys() >= set(rest):
                continue
            bound = dict(zip(form, args, strict=False)) | {name: given[name] for name in rest}
            switches = [name for name in form if type(self._defaults.get(name)) is bool]
            if all(bound[switch] in (True, False) for switch in switches):
                return bound
        for keyword in keywords.keys() - {name for form in self._forms for name in form}:
            raise unknown_keyword(self.name, keyword)
        listed = " or ".join(f"{self.name}{signature}" for signature in self.signatures)
        raise BadArgument(f"These arguments fit no form of `{self.name}`.", f"Call {listed}.")


def vector_call(
    name: str,
    doc: str,
    operands: str,
    forms: list[str],
    decode: Callable[[VectorDecoder], Instruction],
    scalar: str = "",
    issue: Issue | None = None,
    **defaults: Any,
) -> Callable[..., None]:
    """The function ``name(<operands>, <one of the forms>)``.

    :param scalar: the operand that may change from call to call without a new decoding. It takes
        the type of the tensor before it.
    """
    leading = operands.split()
    all_forms = _Forms(name, [leading + form.split() for form in forms], _SWITCHES | defaults)
    place = leading.index(scalar) if scalar else 0

    def call(*args: Any, **keywords: Any) -> None:
        core = calling_core()
        if scalar and len(args) <= place:
            args, keywords = tuple(all_forms.bind(args, keywords).values()), {}
        # Only `select` takes either a tensor or a scalar, as its src1.
        has_scalar = scalar and (scalar != "src1" or type(args[place]) is not LocalTensor)
        key: Hashable = (name, args[:place], args[place + 1 :]) if has_scalar else (name, args)
        if keywords:
            key = key, *keywords.items()
        try:
            known = core.decoded.get(key)
        except TypeError:  # a mask in a list
            known = core.decoded.get(key := _hashable(key))
        registers = core.registers
        if known is None or registers.counter_site is not None:
            instruction = _under_settings(core, key, decode, all_forms, args, keywords)
        else:
            instruction, registers.mask = known

        value = to_scalar(args[place], args[place - 1].dtype) if has_scalar else None
        if issue is None:
            core.execute(instruction, value)
        else:
            issue(core, instruction, dict(zip(leading, args, strict=False), **keywords), value)

    _describe(call, doc, leading, all_forms)
    return call


def _under_settings(
    core: Core,
    key: Hashable,
    decode: Callable[[VectorDecoder], Instruction],
    forms: _Forms,
    args: tuple[Any, ...],
    keywords: dict[str, Any],
) -> Instruction:
    """The slower way to find a call: by the core's settings too. It updates them."""
    registers = core.registers
    is_counting = registers.counter_site is not None
    longer_key = key, registers.mask, is_counting, registers.deq_scale
    if longer_key not in core.decoded:
        decoder = VectorDecoder(core, forms.name, forms.bind(args, keywords))
        instruction, mask = decode(decoder), decoder.mask_left
        if not (is_counting or decoder.reads_settings):
            core.decoded[key], registers.mask = (instruction, mask), mask
            return instruction
        core.decoded[longer_key] = instruction, mask, decoder.ends_counter_mode
    known: tuple[Instruction, int, bool] = core.decoded[longer_key]
    instruction, registers.mask, ends_counter_mode = known
    if ends_counter_mode:
        registers.counter_site = None
    return instruction


def _describe(call: Callable[..., None], doc: str, leading: list[str], forms: _Forms) -> None:
    """Give a generated function what `help` and the API reference show."""
    call.__name__ = call.__qualname__ = forms.name
    call.__doc__ = "\n\n".join([doc, *(f"``{forms.name}{form}``" for form in forms.signatures)])
    rest = Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)
    shared = Signature([*_signature(leading, {}).parameters.values(), *rest])
    signature = shared if len(forms.signatures) > 1 else forms.signatures[0]
    vars(call).update(
        forms=forms.signatures, cpp_forms=forms.cpp_signatures, __signature__=signature
    )


def _signature(names: list[str], defaults: dict[str, Any]) -> Signature:
    kind = Parameter.POSITIONAL_OR_KEYWORD
    return Signature([Parameter(n, kind, default=defaults.get(n, Parameter.empty)) for n in names])


def _hashable(value: Any) -> Hashable:
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    return value if isinstance(value, Hashable) else object()  # decoding will refuse it
