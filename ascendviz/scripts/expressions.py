"""The lint's reading of expressions: which values pyasc has while compiling, and which not."""

import ast
import builtins
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

from ascendviz import asc
from ascendviz.asc.compiled import FLOAT_IS_CUT, INTEGER_DIVISION
from ascendviz.model.record import Site
from ascendviz.scripts.known import (
    Instance,
    Kind,
    are_of_two_types,
    at_run_time,
    is_constant,
    is_float,
    is_run_time,
    kind_of,
)
from ascendviz.scripts.remarks import Remark

PYASC_BUILTINS = {
    "dict",
    "float",
    "int",
    "isinstance",
    "issubclass",
    "len",
    "list",
    "range",
    "repr",
    "str",
    "tuple",
    "type",
}
ADVICE_FOR_BUILTIN = {
    "min": " Write a if a < b else b.",
    "max": " Write a if a > b else b.",
    "abs": " Write a if a > 0 else -a.",
    "print": " It has asc.printf.",
}
_EXTENSIONS = [attrgetter(name)(asc) for name in asc.EXTENSIONS if name.islower()]
_INDEX_CALLS = (
    asc.get_block_idx,
    asc.get_block_num,
    asc.get_sub_block_idx,
    asc.get_sub_block_num,
    asc.get_task_ratio,
)
_MMAD_KEYWORDS = {"unit_flag", "cmatrix_source", "cmatrix_init_val"}


class Call(NamedTuple):
    """A call, with what the lint knows of its callee and its arguments."""

    node: ast.Call
    callee: Any
    args: list[Any]
    keywords: dict[str, Any]

    def argument(self, position: int, name: str) -> Any:
        if position < len(self.args):
            return self.args[position]
        return self.keywords.get(name, Kind.UNKNOWN)

    def has_instance_of(self, kind: type) -> bool:
        given = [*self.args, *self.keywords.values()]
        return any(isinstance(value, Instance) and value.of is kind for value in given)


class ExpressionReader(ast.NodeVisitor):
    """Visiting an expression gives its value, or what is known of it.

    `is_compiled` is False for a function without `jit`. pyasc runs that as ordinary Python, so
    only its calls to the API can be wrong.
    """

    def __init__(
        self, function: Callable[..., Any], remarks: list[Remark], is_compiled: bool
    ) -> None:
        self.function, self.remarks, self.is_compiled = function, remarks, is_compiled
        self.names: dict[str, Any] = {}
        self.out_of_scope: set[str] = set()  # names that ended with the block that made them
        self.line_offset = 0

    def remark(self, node: Any, effect: str, message: str) -> None:
        code = self.function.__code__
        site = Site(code.co_filename, self.line_offset + node.lineno, code.co_name)
        self.remarks.append(Remark(effect, message, site))

    def rejects(self, node: ast.AST, message: str) -> None:
        """Note Python that pyasc does not compile."""
        if self.is_compiled:
            self.remark(node, "rejects", message)

    def differs(self, node: ast.AST, message: str) -> None:
        """Note Python that pyasc compiles with another meaning."""
        if self.is_compiled:
            self.remark(node, "differs", message)

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def visit_Name(self, node: ast.Name) -> Any:
        name = node.id
        if isinstance(node.ctx, ast.Store):
            self.names[name] = Kind.UNKNOWN
        if name in self.names:
            return self.names[name]
        if name in self.function.__globals__:
            return self._from_outside(node, self.function.__globals__[name])
        if name in self.out_of_scope:
            self.rejects(node, f"{name} ends with the loop or if that first assigns it.")
        elif name in self.function.__code__.co_freevars:
            self.rejects(node, f"It cannot see {name}, of the enclosing function.")
        elif name in PYASC_BUILTINS:
            return getattr(builtins, name)
        elif name in vars(builtins):
            self.rejects(node, f"It has no {name}.{ADVICE_FOR_BUILTIN.get(name, '')}")
        return Kind.UNKNOWN

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        owner = self.visit(node.value)
        if isinstance(owner, Kind):
            return Kind.UNKNOWN
        if isinstance(owner, Instance):
            return owner.attribute(node.attr)
        return self._from_outside(node, getattr(owner, node.attr, Kind.UNKNOWN))

    def _from_outside(self, node: ast.expr, value: Any) -> Any:
        if any(value is extension for extension in _EXTENSIONS):
            message = f"It has no {ast.unparse(node)}, which is the model's extension."
            self.remark(node, "rejects", message)
        return value

    def _result(self, node: ast.expr, *operands: Any) -> Any:
        """The result of an operator. As in pyasc, the first run-time operand gives its type."""
        has_call = any(isinstance(inner, ast.Call) for inner in ast.walk(node))
        if not has_call and not any(isinstance(operand, Kind | Instance) for operand in operands):
            with suppress(Exception):  # the launch will raise it again, and report it
                return eval(ast.unparse(node), self.function.__globals__, dict(self.names))
        if all(map(is_constant, operands)):
            return Kind.CONSTANT
        kinds = (operand for operand in operands if isinstance(operand, Kind))
        return next((kind for kind in kinds if kind is not Kind.CONSTANT), Kind.UNKNOWN)

    def _truth(self, node: ast.expr, *operands: Any) -> Any:
        """The result of a test, which is neither an integer nor a float."""
        result = self._result(node, *operands)
        return Kind.NUMBER if is_run_time(result) else result

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        operands = self.visit(node.left), self.visit(node.right)
        result = self._result(node, *operands)
        if not is_run_time(result):
            return result
        is_negated = any(
            isinstance(side, ast.UnaryOp) and isinstance(side.op, ast.USub)
            for side in (node.left, node.right)
        )
        if isinstance(node.op, ast.Pow):
            self.rejects(node, "It has no ** for run-time values.")
        elif isinstance(node.op, ast.FloorDiv | ast.Mod) and is_negated:
            self.differs(
                node,
                "Its // and % round towards zero, so -(-7 // 2) is 3, not 4. "
                "To round up, use asc.ceildiv(a, b).",
            )
        elif result is Kind.INTEGER and any(map(is_float, operands)):
            self.differs(node, FLOAT_IS_CUT)
        elif result is Kind.INTEGER and isinstance(node.op, ast.Div):
            self.differs(node, INTEGER_DIVISION)
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        operand = self.visit(node.operand)
        if isinstance(node.op, ast.Not):
            if is_constant(operand):
                self.rejects(node, "It has no not for a constant. Write x == 0.")
            return self._truth(node, operand)
        if isinstance(node.op, ast.Invert) and is_run_time(operand):
            self.rejects(node, "It has no ~ for run-time values. Write -x - 1.")
        return self._result(node, operand)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        operands = [self.visit(value) for value in node.values]
        if len(operands) > 2:
            self.rejects(node, "An and or an or takes two operands. Write (a and b) and c.")
        elif all(map(is_constant, operands)):
            self.rejects(node, "It has no and or or for two constants. Write & or |.")
        return self._truth(node, *operands)

    def visit_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) > 1:
            self.rejects(node, "Comparisons cannot be chained. Write a < b and b < c.")
        elif isinstance(node.ops[0], ast.In | ast.NotIn):
            self.rejects(node, "It has no in.")
        result = self._truth(node, *map(self.visit, [node.left, *node.comparators]))
        is_identity = isinstance(node.ops[0], ast.Is | ast.IsNot)
        return Kind.CONSTANT if is_identity and isinstance(result, Kind) else result

    def visit_condition(self, node: ast.expr) -> Any:
        test = self.visit(node)
        if test is Kind.FLOAT:
            self.rejects(node, "A run-time float cannot be a condition. Write x != 0.")
        return test

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        """pyasc makes this choice on the chip, even between two constants."""
        self.visit_condition(node.test)
        first, second = at_run_time(self.visit(node.body)), at_run_time(self.visit(node.orelse))
        if are_of_two_types(first, second):
            self.rejects(node, "Both values of a if c else b must have one type. Write 0.0, not 0.")
            return Kind.NUMBER
        typed = [kind for kind in (first, second) if kind is Kind.INTEGER or kind is Kind.FLOAT]
        return typed[0] if typed else Kind.NUMBER

    def visit_Call(self, node: ast.Call) -> Any:
        callee, args = self.visit(node.func), [self.visit(arg) for arg in node.args]
        keywords = {str(keyword.arg): self.visit(keyword.value) for keyword in node.keywords}
        call = Call(node, callee, args, keywords)
        self._check_api_call(call)
        return self.result_of_call(call)

    def _check_api_call(self, call: Call) -> None:
        """Calls that the model accepts, and pyasc 1.1.1 does not."""
        node, callee = call.node, call.callee
        if callee is asc.MmadParams and not call.keywords.keys() >= _MMAD_KEYWORDS:
            message = (
                "MmadParams drops all its arguments unless unit_flag, cmatrix_source and "
                "cmatrix_init_val are all given, by keyword."
            )
            self.remark(node, "differs", message)
        elif callee is asc.sync_all and call.argument(3, "is_aiv_only") is False:
            message = "sync_all(is_aiv_only=False) fails to compile. Use cross-core flags."
            self.remark(node, "rejects", message)
        elif callee is asc.data_copy_pad and _mixes_pad_params(call):
            message = (
                "DataCopyExtParams goes only with DataCopyPadExtParams, and DataCopyParams only "
                "with DataCopyPadParams."
            )
            self.remark(node, "rejects", message)
        elif (callee is int or callee is float) and any(map(is_run_time, call.args)):
            self.rejects(node, f"It has no {callee.__name__}() for run-time values.")

    def result_of_call(self, call: Call) -> Any:
        callee, function = call.callee, call.node.func
        method = function.attr if isinstance(function, ast.Attribute) else ""
        if callee is asc.number:
            return kind_of(call.argument(1, "dtype"))
        if callee is asc.ceildiv and call.args:
            return self._result(call.node, *call.args)
        if any(callee is index for index in _INDEX_CALLS):
            return Kind.INTEGER
        if isinstance(callee, type) and callee.__module__ != "builtins":
            return Instance(callee)
        if method == "cast" and callee is Kind.UNKNOWN:
            return kind_of(call.argument(0, "dtype"))
        return {"get_value": Kind.NUMBER, "sizeof": Kind.CONSTANT}.get(method, Kind.UNKNOWN)


def _mixes_pad_params(call: Call) -> bool:
    wrong_pairs = (
        (asc.DataCopyExtParams, asc.DataCopyPadParams),
        (asc.DataCopyParams, asc.DataCopyPadExtParams),
    )
    return any(all(map(call.has_instance_of, pair)) for pair in wrong_pairs)
