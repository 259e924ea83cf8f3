# Without an index, .venv goes on top of the user's own Python, for its numpy, scipy and matplotlib.
OWN := $(and $(PIP_NO_INDEX),$(or $(wildcard $(TORCHRL_ASV_PYTHON)/bin/python),$(TORCHRL_ASV_PYTHON)))
# Otherwise, the interpreter of the present .venv, if there is one.
PYTHON ?= $(firstword $(OWN) $(realpath .venv/bin/python) python3)
BIN := .venv/bin

# Another interpreter gets a new .venv.
MADE_BY := .venv/made-by-$(shell $(PYTHON) -c 'import sys; print("%d.%d" % sys.version_info[:2])')
PACKAGE := pyproject.toml src/torchrl_asv/plugin/autoload.py

.PHONY: install setup demo quick test work lint footprints catalogue site rehearsal gpu-check

install: .venv/installed

# With the tools for developing.
setup: .venv/ready

$(MADE_BY):
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed. Name one: make PYTHON=python3.12")'
	$(PYTHON) $(if $(OWN),ci/offline_venv.py,-m venv --clear) .venv
	touch $@

.venv/installed: $(MADE_BY) $(PACKAGE)
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

.venv/ready: $(MADE_BY) $(PACKAGE)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch .venv/installed $@

demo: install
	$(BIN)/python ci/demo.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	ci/lint-scripts.sh

# Lint, and the fast tests that need no benchmark environment and no browser.
quick: lint
	$(BIN)/python -m pytest -q --numprocesses=3 -m quick

test: lint
	ci/system-packages.sh
	$(BIN)/python -m pytest --numprocesses=3 --dist=loadgroup

# Checks the work of every extended case, or of those whose names hold K.
work: setup
	WORK_EXTENDED=all $(BIN)/python -m pytest tests/real -k '$(or $(K),extended)'

# PARTS names some of its parts, and DEVICE=cpu rehearses it.
gpu-check: install
	$(BIN)/python ci/gpu_check.py --device '$(or $(DEVICE),cuda)' --out '$(or $(OUT),.asv/gpu-check)' $(PARTS)

footprints: setup
	unset TORCHRL_REPO && $(BIN)/torchrl-asv footprints

catalogue: setup
	$(BIN)/torchrl-asv list --markdown > docs/catalogue.md.new
	mv docs/catalogue.md.new docs/catalogue.md

rehearsal: setup
	$(BIN)/python ci/rehearsal.py

# The overview of the built-in releases. COMMITS names fewer, and PICTURE a PNG to save it in.
site: setup
	$(BIN)/python ci/example_site.py $(COMMITS) $(if $(PICTURE),--picture "$(PICTURE)")
