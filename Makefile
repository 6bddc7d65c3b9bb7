PYTHON ?= python3
BIN := .venv/bin
# One more than there are cores, since many tests wait for a server.
WORKERS ?= $(shell echo $$(($$(nproc) < 8 ? $$(nproc) + 1 : 8)))
# QUICK=1 leaves out the tests marked long.
PYTEST := pytest -n $(WORKERS) --dist worksteal $(if $(QUICK),--quick)

.PHONY: demo test test-unit test-integration test-lab test-dkms lab-images lint coverage generate picture bench lock

demo: .venv/.runtime
	$(BIN)/gpupolicy demo --save html

test: lint test-unit test-integration
	@echo "Left out: the roles and rollouts in containers and a virtual machine (make test-lab), and a real DKMS build (make test-dkms)."

# Needs no root, no server and no tool besides Python.
test-unit: .venv/.dev
	$(BIN)/$(PYTEST) tests/unit

test-integration: .venv/.dev
	$(BIN)/$(PYTEST) tests/integration
	$(if $(QUICK),@echo "Left out: the tests marked long.")

# Lines and branches that the unit and integration tests run, also in the commands that they start.
coverage: .venv/.dev
	$(BIN)/coverage erase
	$(BIN)/coverage run -m $(PYTEST) tests/unit tests/integration
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

# Both need root, and the packages that .ci/run names.
test-lab: .venv/.dev
	$(BIN)/pytest -n $(WORKERS) --dist load --maxschedchunk 1 tests/system $(if $(QUICK),--quick)
	$(if $(QUICK),@echo "Left out: the tests marked long (among them the virtual machine) and some of molecule's steps.")

test-dkms: .venv/.dev
	$(BIN)/pytest -m exhaustive tests/system/test_dkms.py

# The first test of the lab builds these if they are missing, and the other tests then wait for it.
lab-images: .venv/.dev
	$(BIN)/python -m tests.support.lab.prebuild

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH=$(CURDIR)/$(BIN):$$PATH ANSIBLE_ROLES_PATH=roles ansible-lint -q

# Rewrites the files that derive from the code: the schemas, the rule pages and the demo fleet.
generate: .venv/.dev
	$(BIN)/python -m tools.generate

picture: .venv/.dev
	$(BIN)/python -m tools.picture

# ON is a command that runs another on the node to measure; ARGS go to the audit.
bench: .venv/.dev
	$(BIN)/python -m compileall -q gpupolicy
	$(ON) $(BIN)/python -m tools.benchmark $(ARGS)

# Needs uv on PATH.
COMPILE := uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate
lock:
	$(COMPILE) pyproject.toml --extra dev -o requirements/dev.txt
	$(COMPILE) pyproject.toml -c requirements/dev.txt -o requirements/runtime.txt
	$(COMPILE) requirements/servers.in -o requirements/servers.txt
	$(COMPILE) requirements/notebook6.in -o requirements/notebook6.txt
	$(COMPILE) requirements/trestle.in -o requirements/trestle.txt

# axe-core, which checks the accessibility of the pages.
.tools/axe/installed:
	npm install --prefix $(@D) --silent --no-save --no-audit --ignore-scripts axe-core@4.14.1
	touch $@

# An environment of real servers, for the tests. None is made twice, since another Python would corrupt it.
.tools/%/installed: requirements/%.txt
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $<
	touch $@

.venv/.runtime: requirements/runtime.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements/runtime.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q gpupolicy
	touch $@

.venv/.dev: requirements/dev.txt .venv/.runtime
	$(BIN)/pip install --quiet -r $<
	touch $@
