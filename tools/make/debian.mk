# Builds pgbpf in a newer Debian, and runs there the tests that depend on its compilers and libdw.
SUITE ?= trixie

.PHONY: test-debian
test-debian:
	$(Q)$(PYTHON) -m tools.debian_tree $(SUITE) $(PYTEST_FLAGS)
