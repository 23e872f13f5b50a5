# `make bench` runs every module of tools/bench; BENCH="cost scale" picks some.
SINGLE_STEP := $(BUILD)/tools/bench/support/single_step

.PHONY: bench
bench: all $(SINGLE_STEP)
	$(Q)PGBPF_BUILD=$(abspath $(BUILD)) $(PYTHON) -m tools.bench $(BENCH)

$(SINGLE_STEP): %: %.o $(LIBRARY)
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

-include $(SINGLE_STEP).d
