"""The compiler's options, which ``ascendviz check`` and ``%%ascendc`` share."""

from collections.abc import Iterable

import click

SUFFIXES = (".cpp", ".cc", ".cxx", ".asc", ".cce")
BUILD_OPTIONS = (
    click.Option(["-D", "defines"], multiple=True, metavar="NAME[=VALUE]", help="C++: a macro."),
    click.Option(
        ["-I", "include"],
        type=click.Path(exists=True, file_okay=False),
        multiple=True,
        metavar="DIR",
        help="C++: a folder of headers.",
    ),
    click.Option(
        ["--preinclude"],
        type=click.Path(exists=True, dir_okay=False),
        multiple=True,
        help="C++: a header to read before each source.",
    ),
)


def macros(options: Iterable[str]) -> dict[str, str | None]:
    """
    >>> macros(["DTYPE_X=half", "DEBUG"])
    {'DTYPE_X': 'half', 'DEBUG': None}
    """
    parts = (option.partition("=") for option in options)
    return {name: value if equals else None for name, equals, value in parts}
