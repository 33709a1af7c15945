"""Reading preprocessed Ascend C, and rewriting the few parts of it that are not C++.

Every line stays where it is, so the compiler's messages and the findings name the user's lines.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ascendviz.cpp.declarations import split_at_commas

# The preprocessor marks where each file's text starts. Flag 3 is for a system header.
_MARKER = re.compile(r'^# \d+ "(?P<file>.*)"(?P<flags>(?: \d)*)$', re.MULTILINE)
_LITERAL = re.compile(
    r"""R"(?P<fence>[^(\s]*)\(.*?\)(?P=fence)"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+'""",
    re.DOTALL,
)
_QUALIFIER = r"\b(?:__global__|__aicore__|__vector__|__cube__|__mix__\s*\([^)]*\))"
_CALL_OR_END = re.compile(r"(\w+)\s*\(|[;{]")
_LAUNCH = re.compile(r"((?:\w*::)*\w+(?:\s*<[^;{}]*?>)??)\s*<<<(.*?)>>>", re.DOTALL)
_KERNEL_TYPE = re.compile(r"ascendviz_kernel_type\s*\((.*?),\s*KERNEL_TYPE_(\w+)\s*\)")
# A source that serves several chips may declare one of these. Here it counts as no declaration.
_OF_OTHER_CHIPS = ("AICORE", "VECTORCORE", "MIX_AICORE", "MIX_VECTOR_CORE")
_REGISTER = re.compile(r"ascendviz_register_tiling\s*\(([^;]*?)\)")
_TILING_STRUCT = re.compile(r"\b(?:struct|class)\s+(\w*Tiling\w*)\s*(?::[^;{]*)?\{")


@dataclass
class KernelSource:
    """A function marked ``__global__``."""

    name: str
    file: str
    line: int
    parameters: list[str]
    is_template: bool
    kernel_type: str | None  #: such as ``MIX_AIC_1_2``, if it declares one
    kernel_type_by_key: dict[str, str] = field(default_factory=dict)
    tilings: list[str] = field(default_factory=list)  #: the structs that it reads as its tiling


def unescape(path: str) -> str:
    """A path, from a string literal that the compiler wrote."""
    escaped = path.encode("utf-8", "surrogateescape")
    return escaped.decode("unicode_escape").encode("latin-1").decode("utf-8", "surrogateescape")


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


class Source:
    """One preprocessed file."""

    def __init__(self, text: str, ours: str) -> None:
        """`ours` is the folder of the headers that are not the user's."""
        self.text = text
        self.files: set[str] = set()  # the user's own
        # The user's code alone, with all else blanked, so that a search finds nothing in a string
        # or in a system header. A place in it is the same place in `text`.
        parts, markers = [], list(_MARKER.finditer(text))
        ends = [marker.start() for marker in markers[1:]] + [len(text)]
        for marker, end in zip(markers, ends, strict=True):
            body = text[marker.end() : end]
            file = unescape(marker["file"])
            if "3" in marker["flags"] or file.startswith(("<built-in>", "<command line>", ours)):
                parts.append(" " * (end - marker.start()))
            else:
                self.files.add(file)
                parts += [" " * len(marker[0]), _LITERAL.sub(lambda m: _blank(m[0]), body)]
        self.code = "".join(parts)
        self._markers = markers
        self._definitions = list(self._find_kernels())
        self.kernels = [kernel for kernel, _ in self._definitions]

    def mentions(self, pattern: str) -> bool:
        """Whether the user's code has a word that matches `pattern`."""
        return re.search(rf"\b(?:{pattern})\b", self.code) is not None

    def place(self, position: int) -> tuple[str, int]:
        """The file and line of a place in the text."""
        marker = next(m for m in reversed(self._markers) if m.start() <= position)
        first_line = int(marker[0].split()[1])
        return unescape(marker["file"]), first_line + self.text.count(
            "\n", marker.end() + 1, position
        )

    def _closing(self, position: int) -> int:
        """Where the bracket that opens at `position` has closed."""
        opening, depth = self.code[position], 0
        brackets = re.compile(r"[()]" if opening == "(" else r"[{}]")
        for bracket in brackets.finditer(self.code, position):
            depth += 1 if bracket[0] == opening else -1
            if depth == 0:
                return bracket.end()
        return len(self.code)

    def _find_kernels(self) -> Iterator[tuple[KernelSource, int]]:
        """Each kernel, and where its definition ends."""
        code = self.code
        for keyword in re.finditer(r"\b__global__\b", code):
            found = _CALL_OR_END.search(code, keyword.end())
            while found and found[0].startswith("__"):  # an attribute, or __mix__(1, 2)
                found = _CALL_OR_END.search(code, self._closing(found.end() - 1))
            if found is None or found[1] is None:
                continue
            after = self._closing(found.end() - 1)
            opening = re.compile(r"[;{]").search(code, after)
            if opening is None or opening[0] == ";":
                continue
            start = max(code.rfind(mark, 0, found.start()) for mark in ";{}") + 1
            end = self._closing(opening.start())
            head, body = code[start : found.end()], code[after:end]
            parameters = split_at_commas(code[found.end() : after - 1])
            declared = _KERNEL_TYPE.findall(body)
            types = {key.strip(): kind for key, kind in declared if kind not in _OF_OTHER_CHIPS}
            tilings = re.findall(r"read_tiling<([\w:\s]+)>", body)
            default = self._default_tiling(end)
            kernel = KernelSource(
                found[1],
                *self.place(found.start(1)),
                parameters=[_parameter_name(p, n) for n, p in enumerate(parameters) if p != "void"],
                is_template=re.search(r"\btemplate\b", head) is not None,
                kernel_type=types.pop("", None) or _qualified_type(head),
                kernel_type_by_key={key.rstrip("uUlL"): kind for key, kind in types.items()},
                tilings=[name.replace("ascendviz_default_tiling", default) for name in tilings],
            )
            yield kernel, end

    def _default_tiling(self, position: int) -> str:
        """The struct that GET_TILING_DATA reads at `position`."""
        if registered := _REGISTER.findall(self.code, 0, position):
            return " ".join(registered[-1].split())
        # CANN makes this struct from the host's code. Here it is the one whose name says so.
        structs = set(_TILING_STRUCT.findall(self.code))
        structs = {name for name in structs if name.endswith("TilingData")} or structs
        return structs.pop() if len(structs) == 1 else "ascendviz_default_tiling"

    def rewritten(self, instances: Sequence[str] = ()) -> str:
        """Plain C++, with an entry for each kernel and for each of `instances` of a template."""
        plain = {kernel.name for kernel in self.kernels if not kernel.is_template}

        def launch(found: re.Match[str]) -> str:
            name = kernel = " ".join(found[1].split())
            if name not in plain:
                kernel = f"[](auto... given) {{ {name}(given...); }}"
            options = self.text[found.start(2) : found.end(2)]
            skipped = "\n" * self.text.count("\n", found.start(), found.start(2))
            return f'ascendviz::launcher("{name}", {kernel}, {skipped}{options})'

        def nothing(found: re.Match[str]) -> str:
            return _blank(found[0])

        rules: dict[str, Callable[[re.Match[str]], str]] = {
            _QUALIFIER: nothing,
            r"(?<![\w\])\[])\[\s*(?:host\s*,\s*)?aicore\s*\]": nothing,
            _KERNEL_TYPE.pattern: nothing,
            _REGISTER.pattern: nothing,
            r"\bascendviz_default_tiling\b": lambda found: self._default_tiling(found.start()),
            # An inlined function has no frame, so a finding could not name its caller.
            r"\b(?:__)?always_inline(?:__)?\b": lambda _: "unused",
            # Which kind of core runs the code is known only at run time.
            r"\bconstexpr(?=\s*\([^;{]*ascendviz::call<bool>)": nothing,
            # DT_FLOAT is a macro to a kernel, and a member of DataType to the host.
            r"(?<=\bDataType):: *(\d+)": lambda found: f"({found[1]})",
        }
        edits = [
            (found.start(), found.end(), replacement(found))
            for pattern, replacement in rules.items()
            for found in re.finditer(pattern, self.code)
        ]
        if "<<<" in self.code:
            edits += [(*found.span(), launch(found)) for found in _LAUNCH.finditer(self.code)]
        edits += [(end, end, _entry(k.name)) for k, end in self._definitions if k.name in plain]

        pieces, done = [], 0
        for start, end, replacement in sorted(edits):
            pieces += [self.text[done:start], replacement]
            done = end
        return "".join([*pieces, self.text[done:], *map(self._instance_entry, instances)])

    def _instance_entry(self, instance: str) -> str:
        """An entry that counts as being on the template's line, for the compiler's messages."""
        for kernel in self.kernels:
            if kernel.name == template_name(instance):
                marker = next(m for m in self._markers if unescape(m["file"]) == kernel.file)
                return f'\n# {kernel.line} "{marker["file"]}"\n{_entry(instance)}'
        return ""


def template_name(instance: str) -> str:
    """
    >>> template_name("ops::scale<half, 2>")
    'scale'
    """
    return instance.partition("<")[0].rpartition(":")[2].strip()


def entry_symbol(kernel: str) -> str:
    """The name under which a library exports a kernel, or an instance of a template."""
    return f"ascendviz_entry_{kernel.encode().hex()}"


def _entry(kernel: str) -> str:
    return (
        f' extern "C" __attribute__((visibility("default"))) ascendviz::Entry '
        f"{entry_symbol(kernel)}() {{ return ascendviz::entry_of<{kernel}>({kernel}); }}"
    )


def _parameter_name(parameter: str, number: int) -> str:
    declaration = re.sub(r"__attribute__\s*\(\(.*\)\)|=.*|\[.*?\]", "", parameter, flags=re.DOTALL)
    named = re.search(r"[\w>*&][\s*&]+(\w+)\s*$", declaration)
    return named[1] if named else f"argument{number}"


def _qualified_type(head: str) -> str | None:
    """The kernel type that a qualifier such as ``__mix__(1, 2)`` gives."""
    if mix := re.search(r"__mix__\s*\(\s*(\d)\s*,\s*(\d)", head):
        return "MIX_AIV_1_0" if mix[1] == "0" else f"MIX_AIC_{mix[1]}_{mix[2]}"
    if "__cube__" in head:
        return "AIC_ONLY"
    return "AIV_ONLY" if "__vector__" in head else None
