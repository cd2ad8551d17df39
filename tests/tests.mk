VENV := build/venv
PYTHON := PYTHONPATH=tests $(VENV)/bin/python
SHELL_SCRIPTS := .ci/run tests/install-packages tests/rig/hbase-rig docker/run-hbase docker/customers \
	tests/rig/yarn-rig conf/yarn/bundle conf/yarn/task
JOBS := $(shell nproc)
NATIVE_TOO := copy_creation copy_exactness copy_limits copy_policies copy_raw copy_refusals copy_regions \
	copy_selection copy_wide_rows sync sync_target_data verify

.PHONY: test matrix demo clusters lint-python lint-shell

# The top Makefile asks pkg-config as it is read, so building takes a second make, after the packages.
test:
	@tests/install-packages test
	@$(MAKE) --no-print-directory -j$(JOBS) $(VENV)/ready build/hbferry build/sanitize/hbferry unit-programs
	@$(PYTHON) -m support.suite

# The scenario over every pair of APIs and releases, beside the pairings that `make test` covers.
matrix:
	@tests/install-packages test
	@$(MAKE) --no-print-directory -s -j$(JOBS) $(VENV)/ready build/hbferry
	@$(PYTHON) -m pytest -q -n 4 --dist=loadfile -m long tests/integration
	@HBFERRY_MATRIX=1 $(PYTHON) -m pytest -v -n 4 tests/integration/test_scenario.py
	@HBFERRY_MATRIX=1 $(PYTHON) -m pytest -v -n 4 tests/integration/test_histories.py tests/integration/test_native.py \
		-k "native_rpc or backpressure"
	@HBFERRY_NATIVE=1 $(PYTHON) -m pytest -q -n 4 $(NATIVE_TOO:%=tests/integration/test_%.py)
	@$(PYTHON) -m pytest -q tests/integration/matrix_yarn.py

demo:
	@tests/install-packages clusters
	@$(MAKE) --no-print-directory -s -j$(JOBS) $(VENV)/ready build/hbferry
	@$(PYTHON) tests/demo.py

# Keeps a pair of clusters up for quick reruns of single tests.
clusters:
	@tests/install-packages clusters
	@$(MAKE) --no-print-directory -s $(VENV)/ready
	@$(PYTHON) -m support.clusters

lint-python: $(VENV)/ready
	$(VENV)/bin/ruff check tests
	$(VENV)/bin/ruff format --check tests

lint-shell:
	shellcheck $(SHELL_SCRIPTS)

$(VENV)/ready: tests/requirements.txt
	@echo "Installing into $(VENV):" $$(cat $<)
	@python3 -m venv $(VENV)
	@$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

-include tests/bench/bench.mk
include tests/fuzz/fuzz.mk tests/threads/threads.mk
