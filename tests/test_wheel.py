"""The wheel, installed by itself outside the checkout, runs every command."""

import json
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import nbformat
import pytest
from lab_server import running_lab

from ascendviz.workbook import lessons

pytestmark = pytest.mark.wheel
CHECKOUT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    place = tmp_path_factory.mktemp("installed")
    subprocess.run(
        [sys.executable, "-m", "build", "-o", place, CHECKOUT], check=True
    )  # by the sdist
    subprocess.run([sys.executable, "-m", "venv", place / "venv"], check=True)
    install = [place / "venv/bin/pip", "install", "-q", "-c", CHECKOUT / "constraints.txt"]
    subprocess.run([*install, *place.glob("*.whl")], check=True)
    return place / "venv/bin/ascendviz"


def test_run(command, tmp_path):
    subprocess.run(
        [command, "run", "04_worker_combine", "-p", "preset", "tiny"], cwd=tmp_path, check=True
    )
    assert "Verified" in (tmp_path / "ascendviz-runs/04_worker_combine.ipynb").read_text("utf-8")


def test_site(command, tmp_path):
    subprocess.run([command, "site", "site"], cwd=tmp_path, check=True)
    pages = {page.stem: page.read_text("utf-8") for page in tmp_path.glob("site/**/*.html")}
    assert {"index", "api", *lessons.shipped()} <= set(pages)
    assert not [name for name, page in pages.items() if str(command.parents[1]) in page]


def test_lab_listens_on_loopback_and_needs_its_token(command, tmp_path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with running_lab(command, tmp_path) as server:
        assert server["hostname"] == "127.0.0.1"
        with pytest.raises(urllib.error.HTTPError, match="403"):
            direct.open(f"{server['url']}api/contents")
        listing = json.load(direct.open(f"{server['url']}api/contents?token={server['token']}"))
    names = {Path(item["name"]).stem for item in listing["content"]}
    assert names == {*lessons.shipped(), lessons.MANUAL}


CPP_NOTEBOOK = [
    "import numpy as np\nimport ascendviz as av\nz = np.zeros(1, np.int32)",
    "%%ascendc\n__global__ __aicore__ void put(__gm__ int32_t *z) { z[0] = 42; }",
    "put[1](z)\nassert z[0] == 42",
    "av.cpp.load(sources + '/scalar.cpp').raw_double[1](z, z, 1)\nassert z[0] == 84",
]
CPP_PROGRAM = """
#include <iostream>
#include <vector>
#include "tikicpulib.h"

__global__ __aicore__ void put(__gm__ int32_t *z) { z[0] = 42; }

int main() {
    std::vector<int32_t *> outputs = {static_cast<int32_t *>(AscendC::GmAlloc(32))};
    try {
        ICPU_RUN_KF(put, 1, outputs.at(0));
        outputs.at(1);
    } catch (const std::out_of_range &) {
        std::cout << "z is " << *outputs[0] << std::endl;
    }
}
"""


def test_cpp_runs_in_all_three_ways_with_no_compiler_on_the_path(command, tmp_path):
    """This also builds the C++ standard library, which takes too long for `make test`."""
    alone = {"PATH": str(command.parent), "HOME": str(tmp_path)}
    sources = f"sources = {str(CHECKOUT / 'tests/cpp/sources')!r}"
    cells = [nbformat.v4.new_code_cell(source) for source in (sources, *CPP_NOTEBOOK)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "cells.ipynb")
    subprocess.run([command, "run", "cells.ipynb"], cwd=tmp_path, env=alone, check=True)

    (tmp_path / "program.cpp").write_text(CPP_PROGRAM)
    said = subprocess.check_output([command, "check", "program.cpp"], cwd=tmp_path, env=alone)
    assert b"z is 42" in said
