# make fuzz [FUZZ="sequence manifest"] [FUZZ_SECONDS=600]
# Each tests/fuzz/NAME.c is a target. All start from the files under tests/fixtures.
FUZZ ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS ?= 60

.PHONY: fuzz

$(eval $(call BUILD_RULES,build/fuzz,$(SANITIZE) -fsanitize=fuzzer-no-link))
build/fuzz/%: CC = clang
build/fuzz/%: WARNINGS =
-include $(wildcard build/fuzz/obj/tests/fuzz/*.d)

build/fuzz/bin/%: build/fuzz/obj/tests/fuzz/%.o build/fuzz/libhbferry.a
	@mkdir -p $(@D) build/fuzz/corpus/$*
	$(SHOW)$(CC) $(SANITIZE) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

fuzz:
	@tests/install-packages fuzz
	@$(MAKE) --no-print-directory -s -j$(JOBS) $(FUZZ:%=build/fuzz/bin/%)
	@for name in $(FUZZ); do \
		G_SLICE=always-malloc G_DEBUG=fatal-criticals build/fuzz/bin/$$name -max_total_time=$(FUZZ_SECONDS) \
			-max_len=32768 -timeout=20 -artifact_prefix=build/fuzz/$$name- build/fuzz/corpus/$$name tests/fixtures \
			>build/fuzz/$$name.log 2>&1 || { tail -n 40 build/fuzz/$$name.log; exit 1; }; \
		echo "$$name: $$(tail -n 1 build/fuzz/$$name.log)"; \
	done
