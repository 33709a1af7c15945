"""The Python in a kernel that pyasc 1.1.1 would reject, or compute differently.

The model runs a kernel as Python. pyasc reads its source: what it knows while compiling (literals,
globals, `ConstExpr` parameters) it computes in Python, and the rest becomes C++. So ``7 / 2`` is
3.5, but ``n / 2`` is an integer. The lint reads the source in the same way, and says nothing where
it cannot tell which of the two a value is.
"""

import ast
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from types import FunctionType, MethodType
from typing import Any

from ascendviz.asc.compiled import constexpr_names, loop_range
from ascendviz.asc.dtypes import DataType
from ascendviz.asc.kernel import Kernel
from ascendviz.asc.structs import Struct
from ascendviz.scripts.expressions import Call, ExpressionReader
from ascendviz.scripts.known import (
    Instance,
    Kind,
    are_of_two_types,
    at_run_time,
    is_constant,
    is_run_time,
)
from ascendviz.scripts.remarks import Remark

UNSUPPORTED_SYNTAX: dict[type[ast.AST], str] = {
    ast.Break: "break. Put the rest of the loop's body under an if",
    ast.Continue: "continue. Put the rest of the loop's body under an if",
    ast.FunctionDef: "nested functions. Make this a global one, with @asc.jit",
    ast.Lambda: "lambda",
    ast.NamedExpr: ":=",
    ast.Starred: "unpacking with *",
    ast.Dict: "{...} literals",
    ast.Set: "{...} literals",
    ast.Try: "try",
    ast.Raise: "raise",
    ast.Delete: "del",
    ast.Global: "global",
    ast.Match: "match",
    **dict.fromkeys([ast.Import, ast.ImportFrom], "import inside a kernel"),
    **dict.fromkeys([ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp], "comprehensions"),
}
Names = dict[str, Any]  # what is known of each variable
Block = list[ast.stmt]


def lint(kernel: Kernel, /, *args: Any, **kwargs: Any) -> list[Remark]:
    """What pyasc would reject or compute differently in `kernel` and the functions that it calls.

    Nothing is run. Given the arguments of a launch too, it knows their types and which branches
    the `ConstExpr` ones choose; without them it goes by the annotations.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"{kernel!r} is not a kernel. Mark the function with @asc.jit.")
    given = inspect.signature(kernel.function).bind_partial(*args, **kwargs).arguments
    progress = _Progress()
    _FunctionReader(kernel.function, progress, is_kernel=True).read(given)
    return list(dict.fromkeys(progress.remarks))


@dataclass
class _Helper:
    """A `jit` helper, as its first call compiled it."""

    constants: Names
    result: Any = Kind.UNKNOWN


@dataclass
class _Progress:
    """What the readers of one kernel and its functions share."""

    remarks: list[Remark] = field(default_factory=list)
    helpers: dict[Kernel, _Helper] = field(default_factory=dict)
    plain_functions: set[FunctionType] = field(default_factory=set)


def _assigned(*nodes: ast.AST) -> set[str]:
    names = (inner for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _from_annotation(annotation: Any) -> Any:
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        return Instance(annotation)
    if annotation is int:
        return Kind.INTEGER
    return Kind.FLOAT if annotation is float else Kind.UNKNOWN


class _FunctionReader(ExpressionReader):
    """Reads one function, statement by statement."""

    def __init__(
        self,
        function: Callable[..., Any],
        progress: _Progress,
        is_kernel: bool = False,
        is_compiled: bool = True,
    ) -> None:
        super().__init__(inspect.unwrap(function), progress.remarks, is_compiled)
        self.progress, self.is_kernel = progress, is_kernel
        self.result: Any = Kind.UNKNOWN
        self.is_on_chip = False  # inside a loop or an if that the chip decides
        self.may_be_skipped = False  # inside a branch that pyasc may never compile
        self.has_returned = False

    def constants(self, given: Names) -> Names:
        return {name: given.get(name, Kind.CONSTANT) for name in constexpr_names(self.function)}

    def read(self, given: Names) -> Any:
        """Read the whole function, given its arguments. Returns what is known of its result."""
        node = self._definition()
        constants = self.constants(given)
        for name, parameter in inspect.signature(self.function).parameters.items():
            if isinstance(parameter.annotation, str):
                message = "Annotations cannot be text, as __future__.annotations makes them."
                self.rejects(node, message)
            if name not in constants:
                value = given.get(name, _from_annotation(parameter.annotation))
                self._check_argument(node, name, value)
                self.names[name] = at_run_time(value)
        self.names |= constants
        self._read_block(node.body)
        return self.result

    def _check_argument(self, node: ast.FunctionDef, name: str, value: Any) -> None:
        if value is None or type(value) in (str, list, tuple, dict, DataType):
            self.rejects(node, f"{name} is {value!r}, which only a ConstExpr parameter can take.")
        elif str(getattr(value, "dtype", "")).endswith("bfloat16"):
            self.rejects(node, f"It has no bfloat16, which is the type of {name}.")

    def _definition(self) -> ast.FunctionDef:
        try:
            lines, first_line = inspect.getsourcelines(self.function)
        except OSError:
            name = self.function.__name__
            raise OSError(f"The source of {name} is in no file or cell.") from None
        # Under an `if`, an indented function parses. Dedenting would fail on a long string.
        source = "".join(lines)
        tree = ast.parse(("if 1:\n" if source[0].isspace() else "\n") + source)
        self.line_offset = first_line - 2
        return next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))

    def generic_visit(self, node: ast.AST) -> Any:
        if type(node) not in UNSUPPORTED_SYNTAX or not self.is_compiled:
            super().generic_visit(node)
        elif not (isinstance(node, ast.Raise) and self.may_be_skipped):
            self.rejects(node, f"It has no {UNSUPPORTED_SYNTAX[type(node)]}.")
        return Kind.UNKNOWN

    def _read_block(self, block: Block) -> None:
        for statement in block:
            if not self.has_returned:
                self.visit(statement)

    def _read_branch(self, block: Block, is_on_chip: bool, counters: Names) -> Names:
        """The names at the end of a block that may not run. Ours are left as they were."""
        saved = self.names, self.is_on_chip, self.may_be_skipped
        helpers = self.progress.helpers
        self.names = names = self.names | counters
        if is_on_chip:
            self.is_on_chip = True
        else:
            self.may_be_skipped = True
            self.progress.helpers = dict(helpers)  # a call here may not be a helper's first
        self._read_block(block)
        self.names, self.is_on_chip, self.may_be_skipped = saved
        self.progress.helpers, self.has_returned = helpers, False
        return names

    def _chip_decides(self, node: ast.stmt, blocks: list[Block], counters: Names) -> None:
        """A loop's body, or an if's two branches, that the chip decides whether to run."""
        before = dict(self.names)
        changed = _assigned(*(statement for block in blocks for statement in block))
        carried = sorted((changed - set(counters)) & set(before))
        if not isinstance(node, ast.If):  # a loop's second pass sees what the first left
            self.names |= {name: at_run_time(before[name]) for name in carried}
        ends = [self._read_branch(block, True, counters) for block in blocks]
        self.out_of_scope |= changed | set(counters)
        for name in carried:
            assigning = zip(blocks, ends, strict=True)
            after = [end[name] for block, end in assigning if name in _assigned(*block)]
            self._check_carried(node, name, before[name], after)
            self.names[name] = at_run_time(before[name])

    def _check_carried(self, node: ast.stmt, name: str, before: Any, after: list[Any]) -> None:
        """A variable that a block changes must be the same sort of value before and after."""
        is_choice_of_constants = len(after) == 2 and not any(map(is_run_time, after))
        if is_constant(before) and not is_choice_of_constants:
            self.rejects(
                node,
                f"{name} starts as a constant and changes in this block. "
                f"Start it with asc.number(value, dtype).",
            )
        elif is_run_time(before) and any(map(is_constant, after)):
            self.rejects(
                node,
                f"{name} is a run-time value, and this block sets it to a constant. "
                f"Assign asc.number(value, dtype).",
            )
        elif any(are_of_two_types(before, value) for value in after):
            self.rejects(node, f"{name} changes its type in this block.")

    def _compiler_decides(self, blocks: list[Block], counters: Names) -> None:
        """Blocks that pyasc may choose between while it compiles."""
        ends = [self._read_branch(block, False, counters) for block in blocks]
        for name in {name for end in ends for name in end}:
            first, *others = (end[name] for end in ends if name in end)
            self.names[name] = first if others and others[0] is first else Kind.UNKNOWN

    def visit_If(self, node: ast.If) -> None:
        test = self.visit_condition(node.test)
        if isinstance(test, int | float | None):
            self._read_block(node.body if test else node.orelse)
        elif is_run_time(test):
            self._chip_decides(node, [node.body, node.orelse], {})
        else:
            self._compiler_decides([node.body, node.orelse], {})

    def visit_For(self, node: ast.For) -> None:
        if node.orelse:
            self.rejects(node, "A loop cannot have an else.")
        call, counters = node.iter, _assigned(node.target)
        if not isinstance(call, ast.Call) or not _is_range(self.visit(call.func)):
            self.rejects(node, "A for loop must be over range, asc.range or asc.static_range.")
            self._compiler_decides([node.body, []], dict.fromkeys(counters, Kind.UNKNOWN))
            return
        bounds = [self.visit(bound) for bound in call.args]
        if ast.unparse(call.func).endswith("static_range"):
            self._unroll(node, bounds)
            return
        if len(bounds) == 3 and isinstance(bounds[2], int) and bounds[2] < 0:
            self.differs(node, "A loop with a negative step still tests i < stop. Count up.")
        self._chip_decides(node, [node.body], dict.fromkeys(counters, Kind.INTEGER))

    def _unroll(self, node: ast.For, bounds: list[Any]) -> None:
        counters = _assigned(node.target)
        if any(map(is_run_time, bounds)):
            self.rejects(node, "The bounds of static_range must be known when compiling.")
        elif all(isinstance(bound, int) for bound in bounds):
            for index in range(*bounds):
                self.names |= dict.fromkeys(counters, index)
                self._read_block(node.body)
        else:
            self._compiler_decides([node.body, []], dict.fromkeys(counters, Kind.CONSTANT))

    def visit_While(self, node: ast.While) -> None:
        if node.orelse:
            self.rejects(node, "A loop cannot have an else.")
        tested = {inner.id for inner in ast.walk(node.test) if isinstance(inner, ast.Name)}
        for name in sorted(tested & _assigned(*node.body)):
            self.differs(node, f"This test always sees the first value of {name}. Use a for loop.")
        self._chip_decides(node, [node.body], {})
        self.visit_condition(node.test)

    def visit_Return(self, node: ast.Return) -> None:
        self.result = at_run_time(node.value and self.visit(node.value))
        self.has_returned = True
        if self.is_on_chip:
            self.rejects(node, "A return cannot be inside a loop or a run-time if.")
        elif self.is_kernel and node.value and ast.unparse(node.value) != "None":
            self.rejects(node, "A kernel cannot return a value.")

    def visit_Assert(self, node: ast.Assert) -> None:
        if is_run_time(self.visit(node.test)):
            self.rejects(node, "An assert can test only what is known when compiling.")

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.names[target.id] = value
        else:
            self.visit(target)

    def visit_Assign(self, node: ast.Assign) -> None:
        if len(node.targets) > 1:
            self.rejects(node, "An assignment can have only one =.")
        first = node.targets[0]
        if isinstance(first, ast.Tuple) and isinstance(node.value, ast.Tuple):
            values = [self.visit(element) for element in node.value.elts]
            for target, value in zip(first.elts, values, strict=False):
                self._assign(target, value)
        else:
            value = self.visit(node.value)
            for target in node.targets:
                self._assign(target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._assign(node.target, node.value and self.visit(node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        """``a += b`` is read as ``a = a + b``."""
        if isinstance(node.target, ast.Attribute):
            self.rejects(node, "An attribute cannot be updated in place. Write a.b = a.b + c.")
        old = ast.parse(ast.unparse(node.target), mode="eval").body
        ast.increment_lineno(old, node.lineno - 1)
        new = ast.copy_location(ast.BinOp(old, node.op, node.value), node)
        self._assign(node.target, self.visit(new))

    def result_of_call(self, call: Call) -> Any:
        callee = call.callee.__func__ if isinstance(call.callee, MethodType) else call.callee
        if isinstance(callee, Kernel) and self.is_compiled:
            return self._read_helper(callee, call)
        if isinstance(callee, type):  # its methods may call one another through `self`
            for member in vars(callee).values():
                self._read_plain(member)
        else:
            self._read_plain(callee.function if isinstance(callee, Kernel) else callee)
        return super().result_of_call(call)

    def _read_plain(self, function: Any) -> None:
        """Read a user's function that pyasc does not compile, once."""
        if not isinstance(function, FunctionType) or function in self.progress.plain_functions:
            return
        self.progress.plain_functions.add(function)
        scope = function.__globals__
        can_call_the_api = "asc" in scope or scope is self.function.__globals__
        is_ours = str(function.__module__).startswith("ascendviz.")
        if can_call_the_api and not is_ours and function.__name__ != "<lambda>":
            with suppress(OSError):  # no source: Python wrote it, as for a dataclass
                _FunctionReader(function, self.progress, is_compiled=False).read({})

    def _read_helper(self, helper: Kernel, call: Call) -> Any:
        """pyasc compiles a helper once for each kernel, at its first call."""
        reader = _FunctionReader(helper.function, self.progress)
        parameters = list(inspect.signature(reader.function).parameters)
        if parameters[:1] == ["self"]:
            self.rejects(call.node, "A method cannot have @asc.jit. Make it a global function.")
            return Kind.UNKNOWN
        given = dict(zip(parameters, call.args, strict=False)) | call.keywords
        constants = reader.constants(given)
        first = self.progress.helpers.get(helper)
        if first is None:
            first = self.progress.helpers[helper] = _Helper(constants)  # now, if it calls itself
            first.result = reader.read(given)
        for name, value in constants.items():
            kept = first.constants[name]
            if not isinstance(kept, Kind) and not isinstance(value, Kind) and kept != value:
                self.differs(
                    call.node,
                    f"A helper keeps the ConstExpr values of its first call, so {name} is "
                    f"{kept!r} here, not {value!r}. Make it an ordinary parameter.",
                )
        return first.result


def _is_range(value: Any) -> bool:
    return value is range or value is loop_range
