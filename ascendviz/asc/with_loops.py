"""pyasc compiles ``with matmul.iterate() as count:`` to a loop. Python would run its body once.

So a function that has one is compiled again here, with ``for count in matmul.iterate():``.
"""

import ast
import functools
import inspect
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any


class _WithToFor(ast.NodeTransformer):
    def visit_With(self, node: ast.With) -> ast.stmt:
        self.generic_visit(node)
        match node.items:
            case [ast.withitem(ast.Call(ast.Attribute(attr="iterate")) as call, count)]:
                target = count or ast.copy_location(ast.Name("_", ast.Store()), call)
                return ast.copy_location(ast.For(target, call, node.body, []), node)
        return node


def codes_within(code: CodeType) -> Iterator[CodeType]:
    """Some code, and that of every function and class defined in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_within(constant)


def with_loops(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, with each ``with`` on `iterate` made a loop. Its lines keep their numbers."""
    if not isinstance(function, FunctionType):
        return function
    old = function.__code__
    if not any("iterate" in code.co_names for code in codes_within(old)):
        return function
    try:
        # The whole file is compiled, so that the function closes over the same variables.
        tree = _WithToFor().visit(ast.parse("".join(inspect.findsource(old)[0])))
        module = compile(tree, old.co_filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
    except (OSError, SyntaxError):
        return function  # the ``with`` then says what is wrong
    for new in codes_within(module):
        if (new.co_qualname, new.co_firstlineno) == (old.co_qualname, old.co_firstlineno):
            scope, closure = function.__globals__, function.__closure__
            looping = FunctionType(new, scope, None, function.__defaults__, closure)
            looping.__kwdefaults__ = function.__kwdefaults__
            return functools.update_wrapper(looping, function)
    return function
