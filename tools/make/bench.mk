# `make bench` runs every module of tools/bench; BENCH="cost scale" picks some.
.PHONY: bench
bench: all
	$(Q)PGBPF_BUILD=$(abspath $(BUILD)) $(PYTHON) -m tools.bench $(BENCH)
