"""Each lesson under papermill with other parameters. The site's build runs their defaults."""

import pytest
from nbformat.v4 import new_code_cell

from ascendviz.ops.batch_padding import LAYOUTS
from ascendviz.workbook import lessons

pytestmark = pytest.mark.lessons
PRESETS = [{"preset": "tiny", "chip": "910B4"}, {"preset": "production"}]
SETS = {
    "00_start_here": [{"length": 777, "cores": 3, "chip": "toy"}],
    "01_ai_core": [{"chip": "toy", "cores": 3, "share": 40}],
    "02_tiling": [{"length": 1001, "cores": 7, "tile": 50, "dtype": "float32", "chip": "toy"}],
    "03_pipelines": [{"tiles": 3, "tile": 8192, "chip": "910B4"}],
    "04_worker_combine": [PRESETS[0], {"chip": "toy", "experts": 0, "need_schedule": True}],
    "05_layouts": [{"layout": name, "rows": 33, "columns": 7, "dtype": "int8"} for name in LAYOUTS],
    "06_batch_padding": [*({"preset": "tiny", "layout": name} for name in LAYOUTS), PRESETS[1]],
    "07_vector_unit": [{"rows": 13, "columns": 64, "seed": 1}],
    "08_cube": [{"m": 64, "k": 16, "n": 16, "chip": "910B4", "seed": 1}],
    "09_online_max_sum": PRESETS,
    "10_floyd_attention": PRESETS,
    "11_block_select": PRESETS,
    "12_bug_clinic": [{"chip": "910B4", "most_tiles": 3}],
    "13_your_own_kernel": [{"rows": 100, "width": 1024, "chip": "910B1"}],
    "14_ascend_c": [{"tiles": 3, "tile": 8, "chip": "910B4"}],
    "15_operator_project": [{"length": 16_385, "chip": "910B4"}],
    "16_tuning": [{"tokens": 32_771, "chip": "910B4"}],
    "17_kernel_ladder": [{"first_tile": 1032}],
}


@pytest.mark.parametrize(
    ("lesson", "values"),
    [(name, values) for name in lessons.shipped() for values in SETS[name][1:]],
)
def test_a_lesson_passes(lesson, values, tmp_path):
    path = lessons.find(lesson)
    assert set(values) <= set(lessons.parameters(path))
    lessons.execute(path, tmp_path / path.name, values, static=False)


def shown_by(cell):
    """Its text and its pictures, without the ids of its widgets."""
    printed = "".join(output.get("text", "") for output in cell.outputs)
    return printed, [
        {kind: value for kind, value in output.data.items() if "widget" not in kind}
        for output in cell.outputs
        if "data" in output
    ]


@pytest.mark.parametrize("lesson", lessons.shipped())
def test_a_lesson_passes_and_each_cell_shows_the_same_when_run_again(lesson, tmp_path):
    path, values = lessons.find(lesson), SETS[lesson][0]
    assert set(values) <= set(lessons.parameters(path))
    notebook = lessons.read(path)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    # Backwards, so that no earlier cell has mended what a later one left.
    notebook.cells += [
        new_code_cell(cell.source, id=f"again-{cell.id}") for cell in reversed(cells)
    ]
    lessons.write(notebook, tmp_path / "twice.ipynb")
    lessons.execute(tmp_path / "twice.ipynb", tmp_path / "done.ipynb", values, static=False)

    done = {cell.id: cell for cell in lessons.read(tmp_path / "done.ipynb").cells}
    for cell in cells:
        assert shown_by(done[f"again-{cell.id}"]) == shown_by(done[cell.id]), cell.source
