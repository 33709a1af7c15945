import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from lab_server import running_lab
from playwright.sync_api import expect, sync_playwright

from ascendviz.workbook import site as builder

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

# Notes each message from a widget, and each that the kernel has finished with.
WATCH_WIDGETS = """() => {
    [window.asked, window.answered] = [new Set(), new Set()];
    window.noteMessage ??= (_, {msg, direction}) => {
        const {msg_type, msg_id} = msg.header;
        if (direction === "send" && msg_type === "comm_msg") asked.add(msg_id);
        if (msg.content.execution_state === "idle") answered.add(msg.parent_header.msg_id);
    };
    jupyterapp.shell.currentWidget.sessionContext.session.kernel.anyMessage.connect(noteMessage);
}"""


@pytest.fixture(scope="session")
def browser():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "Put chromium on PATH, or set CHROMIUM to a Chrome-like browser."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@contextmanager
def offline_page(browser):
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


@pytest.fixture
def page(browser):
    with offline_page(browser) as page:
        yield page


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return builder.build(tmp_path_factory.mktemp("site")).parent


class Lab:
    """A real JupyterLab, open in a page."""

    PANEL = "jupyterapp.shell.currentWidget"

    def __init__(self, page, folder):
        self.page, self.folder = page, folder

    def on_notebook(self, script):
        return self.page.evaluate(f"async () => await {self.PANEL}.{script}")

    def open(self, name):
        options = {"path": f"{name}.ipynb"}
        command = (
            "async options => { await jupyterapp.commands.execute('docmanager:open', options) }"
        )
        self.page.evaluate(command, options)
        self.page.wait_for_function(
            f"path => {self.PANEL}?.context?.path === path && "
            f"{self.PANEL}.sessionContext.session?.kernel?.status === 'idle'",
            arg=options["path"],
        )

    def run(self, name):
        """Opens a notebook, runs all of it, and returns its cells."""
        self.open(name)
        self.page.evaluate("() => jupyterapp.commands.execute('notebook:run-all-cells')")
        cells = self.on_notebook("model.toJSON().cells")
        assert not [o for c in cells for o in c.get("outputs", []) if o["output_type"] == "error"]
        return cells

    def output_of(self, number):
        """JupyterLab draws only the cells in view, so scroll to this one."""
        self.on_notebook(f"content.scrollToItem({number}, 'end')")
        return self.page.locator(f'.jp-Cell[data-windowed-list-index="{number}"] .jp-OutputArea')

    @contextmanager
    def until_answered(self):
        """Waits until Python has handled what a widget sends inside the block."""
        self.page.evaluate(WATCH_WIDGETS)
        yield
        self.page.wait_for_function("window.asked.size && [...asked].every(id => answered.has(id))")
        self.page.evaluate("() => new Promise(requestAnimationFrame)")

    def close_all(self):
        """Shuts the kernels down, and closes the notebooks without saving."""
        self.page.evaluate("""async () => {
            await jupyterapp.serviceManager.sessions.shutdownAll();
            for (const panel of [...jupyterapp.shell.widgets("main")]) panel.dispose();
        }""")
        expect(self.page.locator(".jp-Notebook")).to_have_count(0)


@pytest.fixture(scope="session")
def loaded_lab(browser, tmp_path_factory):
    """Loading JupyterLab takes as long as running a lesson, so all tests share one page."""
    scratch = tmp_path_factory.mktemp("lab")
    command = Path(sys.executable).with_name("ascendviz")
    with running_lab(command, scratch) as server, offline_page(browser) as page:
        page.goto(f"{server['url']}lab?token={server['token']}")
        page.wait_for_function("window.jupyterapp")
        page.evaluate("async () => { await jupyterapp.restored }")
        yield Lab(page, scratch / "lessons")


@pytest.fixture
def lab(loaded_lab):
    yield loaded_lab
    loaded_lab.close_all()
