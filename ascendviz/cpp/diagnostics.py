"""The compiler's errors, told from the user's side.

Each error starts at a line of the user's, even if the compiler met it inside a header. Real names
that the model lacks are not the author's mistakes, so they are listed apart, and all at once.
"""

import linecache
import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ascendviz.cpp import headers, lines
from ascendviz.cpp.names import call_names
from ascendviz.cpp.source import Source
from ascendviz.model.findings import NotModelled

MOST_ERRORS = 5
MOST_FORMS = 8

_MESSAGE = re.compile(
    r"^(.+?):(\d+):(?:\d+:)? (?:fatal )?(error|warning|note): (.*)$", re.MULTILINE
)
_UNKNOWN_NAME = re.compile(
    r"(?:undeclared identifier|unknown type name|no (?:member|template|type) named) '(\w+)'"
)
# CANN's build defines these. If they were left at 0, the kernel would quietly lose its body.
_UNDEFINED_MACRO = re.compile(r"'(ORIG_DTYPE_\w+|TILING_KEY_VAR)' is not defined")
_DEFINE = "Pass -D{0}={1} to `ascendviz check` or %%ascendc, or defines={{'{0}': '{1}'}} to load."
_ADVICE = {
    r"'(?:ORIG_)?(DTYPE_\w+)'": "CANN's build defines it, as a type. "
    + _DEFINE.replace("{1}", "half"),
    r"'(TILING_KEY_VAR)'": "CANN's build defines it, as the key. " + _DEFINE.replace("{1}", "1"),
    r"'(ascendviz_default_tiling)'": (
        "GET_TILING_DATA cannot tell which struct to read. Name it with "
        "REGISTER_TILING_DEFAULT(YourStruct), and include or preinclude the header that defines it."
    ),
    r"undeclared identifier '(AscendC)'": 'Add #include "kernel_operator.h".',
    r"'(.+)' file not found": (
        "If {0} is yours, give its folder with -I or include=. If it is CANN's, it is not modelled."
    ),
    r"(UTF-16|UTF-32)": "Save the file as UTF-8.",
}


class CompileError(Exception):
    """C++ did not compile. `output` is all that the compiler said."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output

    def _render_traceback_(self) -> list[str]:
        """In a notebook, Python's frames would only hide the message."""
        return str(self).splitlines()


class MissingNames(CompileError, NotModelled):
    """C++ uses real names of Ascend C that the model lacks. `names` lists them."""

    names: list[str]


@dataclass
class _Message:
    file: str
    line: int
    text: str
    notes: list["_Message"] = field(default_factory=list)

    @property
    def place(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"

    @property
    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()


@cache
def real_names() -> frozenset[str]:
    """Names that Ascend C has, and that the model may lack."""
    text = Path(__file__).with_name("real_names.txt").read_text(encoding="utf-8")
    return frozenset(re.sub(r"#.*", "", text).split())


def tests_undefined_macro(output: str) -> bool:
    """Whether the preprocessor met ``#if`` on a macro that CANN's build would have defined."""
    return _UNDEFINED_MACRO.search(output) is not None


def explain(output: str, source: Source | None, include: Path) -> CompileError:
    """The exception for a step of a build that failed. `include` holds our own headers."""
    errors = _errors(output)
    if not errors:
        return CompileError(f"The build failed.\n{output.strip()}", output)
    if source is None:
        lines.remember_sources({error.file for error in errors})
    else:
        errors = [_at_users_line(error, source.files) for error in errors]

    missing: dict[str, _Message] = {}
    for error in errors:
        if (unknown := _UNKNOWN_NAME.search(error.text)) and unknown[1] in real_names():
            missing.setdefault(unknown[1], error)
    if not missing or source is None:
        return CompileError(_mistakes(errors), output)
    # After one error the compiler skips whatever depends on it, so the text is searched too.
    return _not_modelled(_unmodelled_calls(source, include) | missing, output)


def _errors(output: str) -> list[_Message]:
    errors: list[_Message] = []
    notes: list[_Message] = []
    for file, line, level, text in _MESSAGE.findall(output):
        message = _Message(file, int(line), re.sub(r" \[-W.*\]$", "", text))
        if level == "note":
            notes.append(message)
        else:
            notes = message.notes
            if level == "error" or _UNDEFINED_MACRO.search(text):
                errors.append(message)
    return errors


def _at_users_line(error: _Message, files: set[str]) -> _Message:
    """An error in a header belongs to the user's line that led there."""
    own = next((message for message in (error, *error.notes) if message.file in files), error)
    return _Message(own.file, own.line, error.text)


def _mistakes(errors: list[_Message]) -> str:
    # One mistake often draws several errors on its line. The first says most.
    by_line: dict[str, _Message] = {}
    for error in errors:
        by_line.setdefault(error.place, error)
    paragraphs, given = [], set()
    for error in list(by_line.values())[:MOST_ERRORS]:
        paragraph = [f"{error.place}: {error.text}", f"    {error.source}"]
        if (advice := _advice(error.text)) not in given:
            given.add(advice)
            paragraph += [f"  {line}" for line in advice.splitlines()]
        paragraphs.append("\n".join(paragraph))
    if len(by_line) > MOST_ERRORS:
        paragraphs.append(f"{len(by_line) - MOST_ERRORS:,} more lines have errors.")
    return "\n".join(paragraphs)


def _advice(text: str) -> str:
    for pattern, advice in _ADVICE.items():
        if found := re.search(pattern, text):
            return advice.format(found[1])
    called = re.search(r"no matching (?:member )?function for call to '(\w+)'", text)
    forms = _forms(called[1]) if called else []
    if not forms:
        return ""
    heading = "The model has these forms. If CANN has yours too, then yours is not modelled."
    return "\n".join([heading, *(f"  {form}" for form in forms[:MOST_FORMS])])


def _forms(name: str) -> list[str]:
    forms = [
        f"{name}({', '.join(parameter.name for parameter in declaration.parameters)})"
        for python_name, function in headers.forwarded().items()
        if name in call_names(python_name)
        for declaration in headers.declarations(python_name, function)
    ]
    return list(dict.fromkeys(forms))


def _unmodelled_calls(source: Source, include: Path) -> dict[str, _Message]:
    """Real names that are used as calls or templates, and that nobody has declared."""
    ours = {
        word
        for header in include.rglob("*.h")
        for word in re.findall(r"\w+", re.sub("//.*", "", header.read_text(encoding="utf-8")))
    }
    declared = re.findall(
        r"\b(?:(?:struct|class|using|enum)\s+(\w+)|(?!return|else|template)\w+[\s>&*]+(\w+)\s*\()",
        source.code,
    )
    lacking = real_names() - ours - {name for pair in declared for name in pair}
    found: dict[str, _Message] = {}
    for use in re.finditer(r"(?<!std::)\b\w+(?=\s*[(<])|(?<=AscendC::)\w+", source.code):
        if use[0] in lacking and use[0] not in found:
            found[use[0]] = _Message(*source.place(use.start()), "")
    return found


def _not_modelled(missing: dict[str, _Message], output: str) -> MissingNames:
    names = sorted(missing)
    subject = f"{names[0]} is" if len(names) == 1 else f"These {len(names)} names are"
    width = max(map(len, names))
    rows = [f"    {name:{width}}  {missing[name].place}  {missing[name].source}" for name in names]
    heading = f"{subject} part of Ascend C, but not modelled. The API reference lists what is."
    error = MissingNames("\n".join([heading, *rows]), output)
    error.names = names
    return error
