"""``%%ascendc``, in a real notebook."""

import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from ascendviz.resources import folder
from ascendviz.workbook import lessons

CELLS = [
    "import numpy as np\nimport ascendviz as av\nz = np.zeros(1, np.int32)",
    """%%ascendc -D TOP=84
__global__ __aicore__ void divide(__gm__ int32_t *z, int32_t n) {
    z[0] = TOP / n;
    AscendC::printf("stored %d\\n", z[0]);
}""",
    "run = divide[1](z, 2)",
    "print(divide[1](z, 0, strict=False))",
    "%%ascendc\n\nvoid broken() { return 1 +; }",
]


def test_a_cell_defines_its_kernels(tmp_path):
    cells = [new_code_cell(source) for source in CELLS]
    nbformat.write(new_notebook(cells=cells), tmp_path / "in.ipynb")
    with pytest.raises(lessons.LessonError, match="cell 5 raised CompileError"):
        lessons.execute(tmp_path / "in.ipynb", tmp_path / "out.ipynb", progress=False)
    executed = lessons.read(tmp_path / "out.ipynb").cells
    _, defined, good, bad, broken = (cell.outputs for cell in executed if "outputs" in cell)
    assert defined == []
    assert good[0].text == "stored 42\n"
    assert "divide:3  z[0] = TOP / n;" in bad[0].text
    assert broken[0].traceback[:2] == [
        "cell:3: expected expression",
        "    void broken() { return 1 +; }",
    ]


@pytest.mark.lessons
def test_nbval_runs_a_cell_and_the_site_shows_it_as_cpp(tmp_path):
    source, page = tmp_path / "in.ipynb", tmp_path / "pages" / "index.ipynb"
    page.parent.mkdir()
    cells = [nbformat.v4.new_markdown_cell("# Title"), *map(new_code_cell, CELLS[:4])]
    nbformat.write(new_notebook(cells=cells), source)
    lessons.execute(source, page, progress=False)
    nbval = [sys.executable, "-m", "pytest", "-q", "--nbval", "--nbval-current-env", page]
    subprocess.run(nbval, cwd=tmp_path, check=True)
    sphinx = [sys.executable, "-m", "sphinx", "-q", "-W", "-c", folder("docs"), "pages", "html"]
    subprocess.run(sphinx, cwd=tmp_path, check=True)
    assert '<span class="kt">void</span>' in (tmp_path / "html/index.html").read_text("utf-8")
