# make races [RACES="test_sync.py ..."] runs tests that keep many threads busy under ThreadSanitizer.
RACES ?= test_copy_faults.py test_copy_regions.py test_copy_wide_rows.py test_sync.py test_cutover.py \
	test_steering.py test_many_tables.py test_export.py test_native.py test_bulk.py
THREAD_SANITIZE := -O1 -fsanitize=thread
ANNOTATED := $(shell grep -o '^WRAP[^,]*, [a-z_]*' tests/threads/annotations.c | cut -d , -f 2)

$(eval $(call BUILD_RULES,build/threads,$(THREAD_SANITIZE)))
build/threads/hbferry: build/threads/obj/tests/threads/annotations.o
build/threads/hbferry: LDFLAGS += $(ANNOTATED:%=-Wl,--wrap=%)

.PHONY: races

races:
	@tests/install-packages test
	@$(MAKE) --no-print-directory -s -j$(JOBS) $(VENV)/ready build/threads/hbferry
	@HBFERRY=build/threads/hbferry $(PYTHON) -m pytest -q -n 4 --dist=loadfile -m "not long and not unsanitized" \
		$(RACES:%=tests/integration/%)
