# make bench [BENCH="copy:ycsb verify"] [REPEAT=5] [SCALE=0.1] [ARGS="--writers 8"] [ONLY="copy REST"] [KEEP=1]
# KEEP=1 leaves the loaded clusters up; later invocations use them until `make bench-down`.
BENCH_OPTIONS = $(BENCH) $(if $(REPEAT),--repeat $(REPEAT)) $(if $(SCALE),--scale $(SCALE)) \
	$(if $(KEEP),--keep) --only='$(ONLY)' --hbferry-arguments='$(ARGS)'

HISTORIES ?= 20000
SEED ?= 1
FAULTS ?= 1000
OUTAGE_SECONDS ?= 180

.PHONY: bench bench-chart bench-down soak bench-prerequisites

bench: bench-prerequisites
	@$(VENV)/bin/pip install --quiet --disable-pip-version-check -r tests/bench/requirements.txt
	@$(PYTHON) -m bench $(BENCH_OPTIONS)

# Draws what the wide sections have measured, and prints it as the table of docs/performance.md.
bench-chart: $(VENV)/ready
	@$(VENV)/bin/pip install --quiet --disable-pip-version-check -r tests/bench/requirements.txt
	@$(PYTHON) -m bench.chart

bench-down: $(VENV)/ready
	@$(PYTHON) -m bench --down

# The tests that gain from length: random histories, a cluster that stays down for minutes, and faults.
soak: bench-prerequisites
	@HBFERRY_HISTORIES=$(HISTORIES) HBFERRY_SEED=$(SEED) HBFERRY_OUTAGE_SECONDS=$(OUTAGE_SECONDS) \
		$(PYTHON) -m pytest -n $(JOBS) tests/integration/test_histories.py tests/integration/test_sync_outages.py
	@HBFERRY_FAULTS=$(FAULTS) HBFERRY_SEED=$(SEED) $(PYTHON) -m pytest -n 6 -rP tests/integration/soak_faults.py

bench-prerequisites:
	@tests/install-packages clusters
	@$(MAKE) --no-print-directory -s -j$(JOBS) $(VENV)/ready build/hbferry
