PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs benchmarks

demo: $(VENV)/compiles
	$(BIN)/cudabuiltins check fixtures/demo/faulty_tile.cu || test $$? -eq 1
	$(BIN)/cudabuiltins emit fixtures/demo/tile.cu --format rich
	$(BIN)/cudabuiltins explain '__nvvm_cp_async_cg_shared_global_16(dst, src, 12)'
	$(BIN)/cudabuiltins run fixtures/demo/lax_wait.ptx --timeline || test $$? -eq 1
	$(BIN)/cudabuiltins run fixtures/demo/program.cu -D PENDING=2 || test $$? -eq 1
	$(BIN)/cudabuiltins run fixtures/demo/program.cu

test: lint
	$(BIN)/pytest -q -n auto

lint: $(VENV)/tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/tests
	$(BIN)/python docs/generate.py

benchmarks: $(VENV)/tests
	status=0; for each in scaling.py large_modules.py emulator.py programs.py outside_programs.py diagnoses.py \
	    hopper_peer.py hopper_programs.py hopper_faults.py "real_code.py 40" projects.py editor.py; do \
	  $(BIN)/python benchmarks/$$each || status=1; \
	done; exit $$status

$(VENV)/compiles: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e '.[nvcc]'
	touch $@

$(VENV)/tests: $(VENV)/compiles
	$(BIN)/python -m pip install -q -e '.[dev,nvcc,triton]'
	touch $@
