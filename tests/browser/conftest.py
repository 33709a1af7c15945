import os
import shutil
import sys
from pathlib import Path

import pytest
from lab_server import running_lab
from playwright.sync_api import sync_playwright

from ascendviz.workbook import site as builder

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="session")
def browser():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "Put chromium on PATH, or set CHROMIUM to a Chrome-like browser."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """A page that refuses every request beyond this machine, and notes those and script errors."""
    page = browser.new_page(viewport={"width": 1400, "height": 1000})
    page.set_default_timeout(120_000)
    page.problems = []

    def refuse(route):
        page.problems.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(("file:", "http://127.0.0.1:")), refuse)
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    yield page
    page.close()


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return builder.build(tmp_path_factory.mktemp("site")).parent


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("lab")
    with running_lab(Path(sys.executable).with_name("ascendviz"), scratch) as server:
        yield server | {"folder": scratch / "lessons"}


@pytest.fixture
def open_in_lab(page, lab):
    """Opens a notebook in the real JupyterLab. Its kernel ends with the test."""

    def open_notebook(name):
        page.goto(f"{lab['url']}lab/tree/{name}.ipynb?token={lab['token']}&reset")
        context = "window.jupyterapp?.shell.currentWidget?.sessionContext"
        page.wait_for_function(f"{context}?.session?.kernel?.status === 'idle'")

    yield open_notebook
    page.evaluate("window.jupyterapp?.serviceManager.sessions.shutdownAll()")


@pytest.fixture
def run_in_lab(page, open_in_lab):
    """Opens a notebook, runs all of it, and returns its cells."""

    def run(name):
        open_in_lab(name)
        page.evaluate("() => jupyterapp.commands.execute('notebook:run-all-cells')")
        cells = page.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells")
        assert not [o for c in cells for o in c.get("outputs", []) if o["output_type"] == "error"]
        return cells

    return run
