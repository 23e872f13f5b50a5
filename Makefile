# Builds build/pgbpf. Nothing here installs packages: tools/bootstrap does that.
# V=1 shows commands, WERROR=1 makes warnings fatal, BUILD=DIR builds elsewhere.
BUILD ?= build
CLANG ?= clang
# Ubuntu keeps the real bpftool behind a wrapper that wants the running kernel's package.
BPFTOOL ?= $(lastword $(shell PATH="$$PATH:/usr/sbin" command -v bpftool) \
	$(wildcard /usr/lib/linux-tools/*/bpftool))
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g

PACKAGES := libbpf libdw libelf sqlite3 jansson libdeflate libzstd liblzma libxxhash libcap \
	libevent_core libevent_extra libseccomp libprotobuf-c ncursesw
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	$(if $(WERROR),-Werror)
INCLUDES := -Iuser -Iinclude -isystem $(BUILD)/generated \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags capstone $(PACKAGES)))
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
# Without this, POWER's __u64 is a long, and not the long long of everywhere else.
SANE_TYPES := $(if $(filter powerpc%,$(MACHINE)),-D__SANE_USERSPACE_TYPES__)
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE $(SANE_TYPES) $(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS)
# Only arm64 is taken from Capstone's archive: the tables of the rest would cost each process 77,000
# relocations and 3 MiB.
UNUSED_DECODERS := ARM EVM M680X M68K Mips PPC Sparc SystemZ TMS320C64x X86 XCore
CAPSTONE := $(if $(wildcard $(shell $(CC) -print-file-name=libcapstone.a)),$(foreach name,\
	$(UNUSED_DECODERS),-Xlinker --defsym=$(name)_global_init=0 -Xlinker --defsym=$(name)_option=0) \
	-l:libcapstone.a,-lcapstone)
LIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(CAPSTONE) -lZydis -liberty -lm \
	-pthread

ifeq ($(V),1)
say = @:
else
Q := @
say = @printf '  %-5s %s\n' $(1) $@
endif

SOURCES := $(wildcard user/*/*.c user/arch/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
MAIN := $(BUILD)/user/cli/main.o
LIBRARY := $(BUILD)/libpgbpf.a
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))

.PHONY: all unit-tests test clean
.DELETE_ON_ERROR:
all: $(BUILD)/pgbpf

$(BUILD)/%.o: %.c
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

# An architecture whose table lacks a member must not build.
$(BUILD)/user/arch/%.o: WARNINGS += -Werror=missing-field-initializers

$(LIBRARY): $(filter-out $(MAIN),$(OBJECTS))
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/pgbpf: $(MAIN) $(LIBRARY)
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

unit-tests: $(UNIT_TESTS)
$(UNIT_TESTS): %: %.o $(LIBRARY)
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

test: all unit-tests
	$(Q)PGBPF_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests $(PYTEST_FLAGS)

clean:
	rm -rf $(BUILD)

include $(wildcard bpf/*.mk tools/make/*.mk)
-include $(OBJECTS:.o=.d) $(UNIT_TESTS:=.d)
