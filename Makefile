# `make` builds build/hbferry. The targets that need servers are in tests/tests.mk.

PACKAGES := gio-2.0 gio-unix-2.0 thrift_c_glib jansson libcurl sqlite3 libxxhash libmicrohttpd \
	zlib snappy liblz4 libzstd krb5 krb5-gssapi libprotobuf-c libisal
CFLAGS ?= -O3 -g
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wmissing-prototypes -Wformat=2
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# Expanded on first use, so that `make test` can install the packages first.
PACKAGE_CFLAGS = $(eval PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES))))$(PACKAGE_CFLAGS)
LIBRARIES = -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES)) -lbz2 -lcsv -lzookeeper_mt -lm
COMPILE_FLAGS = -std=c11 -D_GNU_SOURCE -DG_LOG_DOMAIN='"hbferry"' -Isrc -isystem gen-c -isystem build/proto $(PACKAGE_CFLAGS) $(CPPFLAGS)

# `make V=1` shows whole commands.
SHOW = $(if $(V),,@$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,echo "  $@" && ))

SOURCES := $(sort $(shell find src -name '*.c'))
# src/A/B.proto is included as "A/B.pb-c.h".
PROTO_SOURCES := $(patsubst src/%.proto,build/proto/%.pb-c.c,$(shell find src -name '*.proto'))
LIBRARY_SOURCES := $(filter-out src/cli/main.c,$(SOURCES)) $(wildcard gen-c/*.c) $(PROTO_SOURCES)
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
UNIT_NAMES := $(subst _,-,$(UNIT_SOURCES:tests/unit/%.c=%))

.PHONY: all unit-programs gen docs format lint-c clean
.SECONDARY:
.SECONDEXPANSION:

all: build/hbferry

unit-programs: $(UNIT_NAMES:%=build/tests/%) $(UNIT_NAMES:%=build/sanitize/tests/%)

build/proto/%.pb-c.c: src/%.proto
	@mkdir -p build/proto
	$(SHOW)protoc-c --proto_path=src --c_out=build/proto $<

# $(1) is the output folder, $(2) its extra flags.
define BUILD_RULES
$(1)/obj/%.o: %.c | $$(PROTO_SOURCES)
	@mkdir -p $$(@D)
	$$(SHOW)$$(CC) $$(COMPILE_FLAGS) $$(CFLAGS) $(2) $$(if $$(filter gen-c/% build/proto/%,$$<),-w -O1,$$(WARNINGS)) -MD -MP -c $$< -o $$@

$(1)/libhbferry.a: $$(LIBRARY_SOURCES:%.c=$(1)/obj/%.o)
	$$(SHOW)rm -f $$@ && $$(AR) rcs $$@ $$^

$(1)/hbferry: $(1)/obj/src/cli/main.o $(1)/libhbferry.a
	$$(SHOW)$$(CC) $$(CFLAGS) $(2) $$(LDFLAGS) $$^ $$(LIBRARIES) -o $$@.new && mv $$@.new $$@

$(1)/tests/%: $(1)/obj/tests/unit/$$$$(subst -,_,$$$$*).o $$(UNIT_SUPPORT:%.c=$(1)/obj/%.o) $(1)/libhbferry.a
	@mkdir -p $$(@D)
	$$(SHOW)$$(CC) $$(CFLAGS) $(2) $$(LDFLAGS) $$^ $$(LIBRARIES) -o $$@

-include $$(patsubst %.c,$(1)/obj/%.d,$$(SOURCES) $$(UNIT_SOURCES) $$(UNIT_SUPPORT))
endef
$(eval $(call BUILD_RULES,build,))
$(eval $(call BUILD_RULES,build/sanitize,$(SANITIZE)))

gen:
	rm -rf gen-c && mkdir gen-c
	thrift -r --gen c_glib -out gen-c src/backend/thrift/hbase1.thrift

docs: build/hbferry
	build/hbferry help options > docs/options.md

C_FILES = $(shell find src tests -name '*.[ch]')

format:
	clang-format -i $(C_FILES)

lint-c: $(PROTO_SOURCES)
	clang-format --dry-run -Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P "$$(nproc)" -I {} clang-tidy --quiet {} -- $(COMPILE_FLAGS) -fno-caret-diagnostics

clean:
	rm -rf build

include conf/install.mk tests/tests.mk
