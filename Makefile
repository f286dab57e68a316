PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test lint docs

demo: $(READY)
	$(BIN)/auditor demo --audit demo-audit

# Three workers keep two cores busy, since each often waits for a browser or the disk. More threads only get in the way.
test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(READY)
	$(BIN)/python -m auditor.cli.reference > docs/commands.md

# torch goes first, so that nothing else pulls in a CUDA build of several GB. The CPU build comes from
# pip's own sources if they have it, else from PyTorch's index; the usual wheel is the last resort.
$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --retries 0 torch==2.13.0+cpu \
		|| $(BIN)/pip install --quiet torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu \
		|| $(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
