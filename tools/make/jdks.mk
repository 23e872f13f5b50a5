# `make test-jdks JDKS="HOME..."` runs the tests of Java on each of those JDKs, with every collector
# and form of pointer that it has.
JDKS ?= $(wildcard /usr/lib/jvm/*)

.PHONY: test-jdks
test-jdks: all
	$(Q)PGBPF_BUILD=$(abspath $(BUILD)) PGBPF_JDKS="$(JDKS)" $(PYTHON) -m pytest \
		tests/system/test_hotspot.py $(PYTEST_FLAGS)
