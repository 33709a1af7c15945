# Every target sets up what it needs, in virtual environments inside the checkout.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: lab accuracy test test-lessons lint test-browser test-wheel test-pyasc test-torch site refresh bench

# ARGS holds a folder and JupyterLab's options, as in: make lab ARGS="--no-browser --port=8890"
lab: $(READY)
	$(BIN)/ascendviz lab $(ARGS)

test: $(READY)
	$(BIN)/pytest -q -n auto
	$(BIN)/pytest -q -n auto --dist loadscope --nbval --nbval-current-env --nbval-cell-timeout 300 notebooks

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs chromium on PATH, or CHROMIUM set to a Chrome-like browser.
test-browser: $(READY)
	$(BIN)/pytest -q -m browser tests/browser

test-lessons: $(READY)
	$(BIN)/pytest -q -n auto -m lessons

test-wheel: $(READY)
	$(BIN)/pytest -q -m wheel tests/test_wheel.py

test-pyasc: $(READY) .venv-pyasc/ready
	PYASC_PYTHON=$(CURDIR)/.venv-pyasc/bin/python $(BIN)/pytest -q -m pyasc tests/pyasc

test-torch: .venv-bench/ready
	.venv-bench/bin/pytest -q -m torch tests/scripts/test_torch.py tests/ops/test_torch_inputs.py

site: $(READY)
	$(BIN)/ascendviz site site

# After changing a lesson, or anything that a lesson prints.
refresh: $(READY)
	$(BIN)/python tools/refresh_notebooks.py

accuracy: $(READY)
	$(BIN)/python benchmarks/accuracy.py

bench: $(READY) .venv-bench/ready
	.venv-bench/bin/python benchmarks/speed.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dev]'
	touch $@

# pyasc needs NumPy 1, so it cannot share the main environment.
.venv-pyasc/ready:
	$(PYTHON) -m venv .venv-pyasc
	.venv-pyasc/bin/python -m pip install -q pyasc==1.1.1
	touch $@

.venv-bench/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install -q -c constraints.txt -e . playwright pytest torch==2.13.0 triton==3.6.0
	touch $@
