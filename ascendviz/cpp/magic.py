"""The ``%%ascendc`` cell magic."""

import shlex
from typing import Any

import click

from ascendviz.cpp.module import from_source
from ascendviz.cpp.options import BUILD_OPTIONS, macros


def run_cell(shell: Any, line: str, cell: str) -> None:
    """Compile a cell, and give each of its kernels to the notebook under its own name."""
    from IPython.core.error import UsageError

    command = click.Command("%%ascendc", params=list(BUILD_OPTIONS), add_help_option=False)
    try:
        options = command.make_context(command.name, shlex.split(line)).params
    except (click.UsageError, ValueError) as error:
        raise UsageError(f"{error} %%ascendc takes -D, -I and --preinclude.") from None
    # The first line is the magic's own, so that the lines have the numbers that the cell shows.
    text = f"// %%ascendc {line}".rstrip() + f"\n{cell}"
    module = from_source(text, "cell", **options | {"defines": macros(options["defines"])})
    if not module.names:
        raise UsageError("This cell has no kernel. Mark one with __global__ __aicore__.")
    shell.push({name: module[name] for name in module.names})
