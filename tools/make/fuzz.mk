# `make fuzz` runs each libFuzzer target of tests/fuzz for FUZZ_SECONDS, under ASan and UBSan.
# FUZZERS="elf spe" narrows it. Corpora and findings stay in build/fuzz/corpus and build/fuzz/findings.
FUZZERS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 300
FUZZ_CFLAGS := -O1 -g -fno-omit-frame-pointer -fsanitize=fuzzer-no-link,address,undefined \
	-fno-sanitize-recover=all
FUZZ_PROGRAMS := $(FUZZERS:%=$(BUILD)/tests/fuzz/%_fuzz)
FUZZ_RUNS := $(FUZZERS:%=run-fuzzer-%)

.PHONY: fuzz fuzz-seeds run-fuzzers $(FUZZ_RUNS)
fuzz:
	$(Q)$(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC="$(CLANG)" CFLAGS="$(FUZZ_CFLAGS)" \
		run-fuzzers

$(FUZZ_PROGRAMS): %: %.o $(LIBRARY)
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(LIBS) -o $@

# So that a change of interface cannot break a target unnoticed.
unit-tests: $(FUZZ_PROGRAMS:=.o)

fuzz-seeds:
	$(Q)PYTHONPATH=tests/system $(PYTHON) tests/fuzz/seeds.py $(BUILD)/corpus

run-fuzzers: $(FUZZ_RUNS)
$(FUZZ_RUNS): run-fuzzer-%: $(BUILD)/tests/fuzz/%_fuzz fuzz-seeds
	@mkdir -p $(BUILD)/corpus/$* $(BUILD)/findings
	$(Q)PGBPF_NO_CACHE=1 DEBUGINFOD_URLS= $< -max_total_time=$(FUZZ_SECONDS) -timeout=30 \
		-close_fd_mask=3 -artifact_prefix=$(BUILD)/findings/$*- $(BUILD)/corpus/$* \
		2>$(BUILD)/findings/$*.log || { tail -n 60 $(BUILD)/findings/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 $(BUILD)/findings/$*.log)"

-include $(FUZZ_PROGRAMS:=.d)
