# Builds pgbpf in a newer Debian, and runs there the tests that depend on its compilers and libdw.
SUITE ?= trixie

.PHONY: test-debian
test-debian:
	$(Q)$(PYTHON) -m tools.debian_tree $(SUITE) $(PYTEST_FLAGS)

# cmocka 2, in Debian sid, deprecates macros whose replacements Debian 12 lacks.
$(UNIT_TESTS:=.o): CPPFLAGS += -DCMOCKA_DISABLE_DEPRECATION_WARNINGS
