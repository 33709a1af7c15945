"""The stepper in Chromium: alone, in the site, and in JupyterLab."""

import numpy as np
import pytest
from kernels import doubling, order, run_body
from playwright.sync_api import expect
from stepped_kernels import CASES, agrees, at_every_step

import ascendviz as av
from ascendviz import asc
from ascendviz.workbook import lessons

pytestmark = pytest.mark.browser
# The name of each card, with the index, the text and the hint of each of its cells.
CELLS = """cards => cards.map(card => [
    card.dataset.name,
    [...card.querySelectorAll(".cell")].map(c => [+c.dataset.index, c.textContent, c.title]),
])"""


def opened(page, tmp_path, stepper):
    stepper.save(tmp_path / "stepper.html")
    page.goto((tmp_path / "stepper.html").as_uri())
    expect(page.locator("output")).to_contain_text(f"step {stepper.at} ")
    return page.locator(".stepper")


def cells(root, name, kind=""):
    return root.locator(f'.card[data-name="{name}"] .cell{kind}')


@pytest.mark.parametrize("case", CASES)
def test_the_page_shows_numpys_values_forwards_and_backwards(case, page, tmp_path):
    run, core, expected = case()
    stepper = av.views.stepper(run, core, at=0)
    root = opened(page, tmp_path, stepper)
    for shut in root.locator(".card header > button").all():
        if shut.get_attribute("aria-expanded") == "false":
            shut.click()
    wanted = {
        number: {key: np.ravel(values).copy() for key, values in memories.items()}
        for number, memories in at_every_step(stepper, expected)
    }
    compared = 0
    for number in [*wanted, *reversed(wanted)]:
        root.locator("input").fill(str(number))
        for label, shown in root.locator(".card").evaluate_all(CELLS):
            name, _, slot = label.removesuffix(")").partition(" (slot ")
            values = wanted[number].get((name, int(slot or 0)))
            for index, text, hint in shown if values is not None else ():
                exact = float(hint.split(" = ")[1].split()[0]) if text else np.nan
                assert agrees(exact, values[index], 1e-7), (number, hint)
                assert agrees(float(text or "nan"), values[index], 0.05), (number, text, hint)
                compared += 1
    assert compared >= 16 * len(wanted)
    assert not page.problems


def test_keys_lines_cells_queues_and_flags(page, tmp_path):
    root = opened(page, tmp_path, av.views.stepper(doubling(40, 1, 16)))
    line = root.locator(".line.current")
    expect(line).to_contain_text("data_copy_pad(x_ub")
    expect(cells(root, "x", ".read")).to_have_count(16)
    expect(cells(root, "doubled (slot 0)", ".unwritten")).to_have_count(16)

    root.press("ArrowRight")
    expect(root.locator(".queue").first).to_have_text("loadedqueuedfree")
    expect(root.locator(".flag.raised")).to_have_text("● MTE2_V 0")
    root.press("ArrowDown")
    expect(line).to_contain_text("loaded.deque")
    expect(root.locator(".flag.raised")).to_have_count(0)
    root.press("Shift+ArrowRight")
    expect(cells(root, "doubled (slot 0)", ".written").last).to_have_text("32")

    # The third tile is short, so half of its buffer still holds the first.
    for _ in range(2):
        root.locator(".line", has_text="asc.muls").click()
    expect(cells(root, "doubled (slot 0)", ".written")).to_have_count(8)
    expect(cells(root, "doubled (slot 0)", ".left-over").last).to_have_text("32")
    expect(root.locator(".sync")).to_contain_text("count = 8")
    cells(root, "loaded (slot 0)").first.click()  # goes to the step that wrote it
    expect(line).to_contain_text("data_copy_pad(x_ub")

    root.press("End")
    expect(root.locator(".words")).to_contain_text("The kernel has returned")
    root.press(" ")
    expect(root.locator("output")).to_contain_text("step 1 ")
    assert not page.problems


def test_a_finding_is_reached_by_its_key_and_the_source_stays_text(page, tmp_path):
    def body(x, z, ub):
        asc.data_copy(ub, x, 64)  # </script><img src=x onerror=alert(1)> $x$
        order("MTE2_V")
        asc.muls(ub, ub, 2.0, 72)

    root = opened(page, tmp_path, av.views.stepper(run_body(body), at=0))
    root.press("f")
    expect(root.locator(".finding").first).to_contain_text("muls reads ub[0:72]")
    expect(root.locator(".source")).to_contain_text("</script><img src=x")
    expect(page.locator("img")).to_have_count(0)
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= 390")
    assert not page.problems


def step_through_lesson_01(output):
    root = output.locator(".stepper")
    root.locator(".title").click()
    root.page.keyboard.press("Home")
    expect(cells(root, "z_ub", ".unwritten")).to_have_count(8)
    for _ in range(3):
        root.page.keyboard.press("Shift+ArrowRight")
    expect(root.locator(".line.current")).to_contain_text("asc.add(")
    expect(cells(root, "z_ub", ".written")).to_have_text([str(n) for n in range(108, 116)])
    root.get_by_title("Step back").click()
    expect(cells(root, "z_ub", ".unwritten")).to_have_count(8)
    expect(output.get_by_text("This is one step")).to_be_hidden()


def test_it_steps_in_the_site(page, site):
    page.goto((site / "lessons" / "01_ai_core.html").as_uri())
    step_through_lesson_01(page.locator(".ascendviz-stepper"))
    assert not page.problems


def test_it_steps_in_jupyterlab_also_when_saved_and_opened_again(lab):
    lessons.write(lessons.read(lab.folder / "01_ai_core.ipynb"), lab.folder / "stepped.ipynb")
    [number] = [n for n, cell in enumerate(lab.run("stepped")) if ".stepper(" in cell["source"]]
    step_through_lesson_01(lab.output_of(number))
    lab.on_notebook("context.save()")
    lab.close_all()
    lab.open("stepped")
    step_through_lesson_01(lab.output_of(number))

    # A copy from someone else is not trusted, so JupyterLab removes its scripts.
    lab.close_all()
    received = lessons.read(lab.folder / "stepped.ipynb")
    received.cells[0].source += " Changed."
    lessons.write(received, lab.folder / "untrusted.ipynb")
    lab.open("untrusted")
    expect(lab.output_of(number).get_by_text("z_ub, from element 0: 108 109")).to_be_visible()
