"""The real pyasc translates the lessons' kernels to Ascend C, with only the imports changed.

That shows that pyasc accepts them. It does not show that CANN compiles the result, or that they
run on a device. Run it with ``make test-pyasc``; pytest's ``-k 02_tiling`` picks one lesson.

**To have a kernel checked, tag its cell** ``pyasc``, in any lesson. For an exercise cell, the
solution is checked in place of the starter. The test executes the notebook and records the
launches, which give the types of the arguments. So each ``@asc.jit`` function at the top level of
a tagged cell must be launched by the notebook or its grader, or be used by one that is. The
constants, classes and functions that it names come with it, from whichever cell defines them.

The lint, `ascendviz.scripts.lint`, must have no remark on them either. What pyasc asks of a kernel:

- No ``min``, ``max``, ``print``, ``break`` or ``continue``.
- A helper needs ``@asc.jit`` too, and all of a kernel's calls to it must pass the same types.
- A value that must be known when compiling is a global, or a parameter of type ``asc.ConstExpr``.
- None of ``asc.EXTENSIONS``, except that ``Struct``, ``Field`` and ``KernelType`` work if they are
  imported by name (``from ascendviz.asc import Struct``): pyasc has them in submodules.
"""

import ast
import enum
import importlib
import inspect
import linecache
import pkgutil
import re
from pathlib import Path

import nbformat
import numpy as np
import pytest
from real_pyasc import SUBMODULES, run_script

import ascendviz as av
from ascendviz import asc
from ascendviz.scripts import lint
from ascendviz.workbook import lessons

pytestmark = pytest.mark.pyasc

TRANSLATE = Path(__file__).with_name("translate.py")


def tags(cell):
    return cell.metadata.get("tags", [])


NOTEBOOKS = {name: lessons.read(path).cells for name, path in lessons.shipped().items()}
TAGGED = [name for name, cells in NOTEBOOKS.items() if any("pyasc" in tags(c) for c in cells)]


def sources(cells):
    """(code, whether it is for pyasc), in the order in which a learner would run it."""
    for number, cell in enumerate(cells):
        if cell.cell_type != "code":
            continue
        if {"exercise", "pyasc"} <= set(tags(cell)):
            folded = next(c.source for c in cells[number:] if c.cell_type == "markdown")
            blocks = re.findall(r"```python\n(.*?)```", folded.rpartition("</details>")[0], re.S)
            yield cell.source, False
            yield blocks[-1], True
            yield ast.unparse(ast.parse(cell.source).body[-1]), False  # the check launches it
        else:
            yield cell.source, "pyasc" in tags(cell)


def spell(value):
    """An expression for `value` under pyasc, or None if there is no simple one."""
    if isinstance(value, enum.Enum):
        return f"{spell_class(type(value))}.{value.name}"
    if isinstance(value, asc.DataType):
        return f"asc.{value.name}"
    if isinstance(value, np.generic):
        return f"np.{value.dtype}({value.item()})"
    return repr(value) if isinstance(value, int | float | str | None) else None


def spell_class(kind):
    if not kind.__module__.startswith("ascendviz.asc") or kind.__name__ in SUBMODULES:
        return kind.__name__
    return f"asc.{kind.__name__}" if kind.__name__ in asc.__all__ else f"asc.adv.{kind.__name__}"


def spell_argument(value, is_constant):
    """Only its type matters, unless it is a `ConstExpr`."""
    if isinstance(value, np.ndarray | av.Placeholder):
        return f"np.empty(1, '{value.dtype}')"
    if isinstance(value, asc.Struct):
        fields = (
            f"{name}={spell_argument(field, False)}"
            for name, field in vars(value).items()
            if f"adv.{type(value).__name__}.{name}" not in asc.EXTENSIONS
        )
        return f"{spell_class(type(value))}({', '.join(fields)})"
    text = spell(type(value)() if isinstance(value, int | float) and not is_constant else value)
    return text or repr(value)


def changed_import(statement, alias):
    """pyasc's counterpart of one imported name."""
    module = getattr(statement, "module", None)
    path = f"{module}.{alias.name}" if module else alias.name
    if module == "ascendviz.asc" and alias.name in SUBMODULES:
        path = f"{SUBMODULES[alias.name]}.{alias.name}"
    module, _, name = path.removeprefix("ascendviz.").rpartition(".")
    return f"from {module} " * bool(module) + f"import {name} as {alias.asname or alias.name}"


class Recorder:
    """Executes cells, and writes a file for pyasc for each new kind of launch."""

    def __init__(self):
        self.names = {"__name__": "lesson"}
        self.statements = {}  # for each global, the code that last set it
        self.kernels = {}  # the name and code of each kernel of a tagged cell
        self.remarks = []  # the lint's, with and without a launch's arguments
        self.files = {}  # the text of each file, and its kernel's name

    def execute(self, source, is_tagged):
        file = f"<cell {id(self)}-{len(linecache.cache)}>"
        linecache.cache[file] = (len(source), None, source.splitlines(True), file)
        before = len(self.kernels)
        for statement in ast.parse(source).body:
            exec(compile(ast.Module([statement], []), file, "exec"), self.names)
            code = ast.unparse(statement)
            if isinstance(statement, ast.Import | ast.ImportFrom):
                for alias in statement.names:
                    self.statements[alias.asname or alias.name] = changed_import(statement, alias)
            elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
                self.statements[statement.name] = code
                if is_tagged and isinstance(self.names[statement.name], asc.Kernel):
                    self.kernels[self.names[statement.name]] = statement.name, code
            elif isinstance(statement, ast.Assign):
                self.statements |= dict.fromkeys(names_in(code, ast.Store), code)
        assert not is_tagged or len(self.kernels) > before, f"No kernel in this cell:\n{source}"

    def gather(self, code, found):
        """Add `code` to `found`, after all that it needs."""
        if code not in found:
            found[code] = None
            for name in sorted(names_in(code, ast.Load) - names_in(code, ast.Store)):
                if name in self.names and (text := spell(self.names[name])):
                    self.gather(f"{name} = {text}", found)
                elif name in self.statements:
                    self.gather(self.statements[name], found)
            found[code] = found.pop(code)
        return found

    def record(self, kernel, args, kwargs):
        name, code = self.kernels[kernel]
        signature = inspect.signature(kernel.function)
        own = {key: value for key, value in kwargs.items() if key in signature.parameters}
        bound = signature.bind(*args, **own)
        self.remarks += lint(kernel) + lint(kernel, *args, **own)
        arguments = ", ".join(
            f"'{key}': {spell_argument(value, 'ConstExpr' in str(signature.parameters[key]))}"
            for key, value in bound.arguments.items()
        )
        found = self.gather(f"ARGUMENTS = {{{arguments}}}", self.gather(code, {}))
        parts = ["import asc", "import numpy as np", *found, f"LAUNCH = {name}, ARGUMENTS"]
        self.files["\n\n".join(parts) + "\n"] = name


def names_in(code, context):
    """The names that `code` loads, or that it stores; a parameter counts as stored."""
    nodes = list(ast.walk(ast.parse(code)))
    names = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, context)}
    return names | {n.arg for n in nodes if isinstance(n, ast.arg) and context is ast.Store}


def translate(cells, monkeypatch, folder):
    """The Ascend C of each kernel that is launched, and what pyasc complained of."""
    recorder, launch = Recorder(), av.launch

    def recording(kernel, blocks, /, *args, **kwargs):
        if isinstance(kernel, asc.Kernel) and kernel in recorder.kernels:
            recorder.record(kernel, args, kwargs)
        return launch(kernel, blocks, *args, **kwargs)

    inner = pkgutil.walk_packages(av.__path__, "ascendviz.")
    for module in [av, *(importlib.import_module(found.name) for found in inner)]:
        if vars(module).get("launch") is launch:
            monkeypatch.setattr(module, "launch", recording)
    monkeypatch.chdir(folder)
    for source, is_tagged in sources(cells):
        recorder.execute(source, is_tagged)
    for name, code in recorder.kernels.values():
        assert any(code in text for text in recorder.files), f"Nothing launches or uses {name}."

    files = {}
    for number, (text, name) in enumerate(recorder.files.items()):
        files[file := folder / f"{name}_{number}.py"] = name
        file.write_text(text, encoding="utf-8")
    done = run_script(TRANSLATE, *files)
    if done.returncode:
        pytest.fail(f"pyasc refuses:\n{done.stderr[done.stderr.rfind('Translating') :]}", False)
    assert not recorder.remarks, "\n".join(map(str, dict.fromkeys(recorder.remarks)))
    return [(name, file.with_suffix(".cpp").read_text("utf-8")) for file, name in files.items()]


def test_the_primer_is_tagged():
    assert {"01_ai_core", "02_tiling"} <= set(TAGGED)


@pytest.mark.parametrize("lesson", TAGGED)
def test_pyasc_translates_the_tagged_kernels(lesson, monkeypatch, tmp_path):
    translated = translate(NOTEBOOKS[lesson], monkeypatch, tmp_path)
    assert translated
    for name, text in translated:
        assert re.search(rf"__global__ __aicore__ void {name}\(", text), text


SAMPLE = """
import numpy as np
from ascendviz import asc
from ascendviz.asc import Field, Struct

EXTRA = 3

class Tiling(Struct):
    length = Field(asc.int32)

@asc.jit
def limit(length):
    return length + EXTRA

@asc.jit
def fill(z: asc.GlobalAddress, tiling: Tiling, value: asc.ConstExpr[int]):
    z_gm = asc.GlobalTensor()
    z_gm.set_global_buffer(z)
    for index in range(limit(tiling.length)):
        z_gm.set_value(index, value)

fill[1](np.zeros(8, np.int16), Tiling(length=4), 77)
"""


def sample(old="", new=""):
    return [nbformat.v4.new_code_cell(SAMPLE.replace(old, new), metadata={"tags": ["pyasc"]})]


def test_a_kernel_arrives_with_its_types_constants_and_helpers(monkeypatch, tmp_path):
    [(_, text)] = translate(sample(), monkeypatch, tmp_path)
    assert "GlobalTensor<int16_t>" in text
    assert "77" in text


def test_python_that_pyasc_lacks_is_refused(monkeypatch, tmp_path):
    with pytest.raises(pytest.fail.Exception, match="min is not defined"):
        translate(sample("length + EXTRA", "min(length, EXTRA)"), monkeypatch, tmp_path)


def test_a_kernel_that_is_never_launched_is_not_passed_over(monkeypatch, tmp_path):
    with pytest.raises(AssertionError, match="Nothing launches"):
        translate(sample("fill[1](", "("), monkeypatch, tmp_path)
