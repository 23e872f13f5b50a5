# make dist: an archive whose program is linked statically, and so needs nothing but the kernel.
STATIC := $(BUILD)/static
DIST = $(BUILD)/pgbpf-$(PACKAGE_VERSION)-linux-$(MACHINE).tar.gz
STATIC_OBJECTS := $(BUILD)/tools/package/static_libc.o $(STATIC)/terminals.o
STATIC_LIBS = -Wl,--wrap=dlopen,--wrap=__libc_dlopen_mode $(LIBS) \
	$(shell $(PKG_CONFIG) --static --libs $(PACKAGES))

$(STATIC)/terminals.c: tools/package/terminals
	@mkdir -p $(@D)
	$(Q)$< >$@

$(STATIC)/terminals.o: $(STATIC)/terminals.c
	$(call say,CC)
	$(Q)$(CC) $(CFLAGS) -c $< -o $@

# Linked each time, since make does not see a library's update. The log holds glibc's warning about
# each function that may load a module, which static_libc.c forbids.
.PHONY: $(STATIC)/pgbpf
$(STATIC)/pgbpf: $(MAIN) $(STATIC_OBJECTS) $(LIBRARY)
	$(call say,LINK)
	$(Q)zydis=$(or $(ZYDIS),$$($(PYTHON) -m tools.package.zydis)) || exit; \
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie $^ -L"$$zydis" $(STATIC_LIBS) -Wl,--trace -o $@ \
		>$@.inputs 2>$@.log || { cat $@.log >&2 && false; }

.PHONY: dist test-dist
dist: all $(STATIC)/pgbpf
	$(Q)rm -rf $(STATIC)/root
	$(Q)$(MAKE) -s install DESTDIR=$(STATIC)/root PREFIX=/usr/local >/dev/null
	$(Q)tools/package/dist $(STATIC)/root/usr/local $(STATIC)/pgbpf $(DIST)
	@echo $(DIST)

# Also tries the archive in these releases of Debian, whose packages it fetches.
DIST_SUITES ?= bookworm trixie
test-dist: all
	$(Q)PGBPF_BUILD=$(abspath $(BUILD)) PGBPF_TEST_SUITES="$(DIST_SUITES)" $(PYTHON) -m pytest \
		tests/system/test_dist.py $(PYTEST_FLAGS)

-include $(STATIC_OBJECTS:.o=.d)
