# `make lint` checks what changed since it last passed; FILES="a.c user/agent" narrows it.
LINT := $(BUILD)/lint
LINTED := $(shell find $(or $(FILES),$(wildcard .ci bpf include tests tools user vmlinux docs)) \
	-type f -not -path '*/__pycache__/*' -not -path 'tests/fixtures/*')
LINTED_SCRIPTS := $(filter %.sh %.bash,$(LINTED)) \
	$(shell awk 'FNR == 1 && /^.!.*(\/| )(ba)?sh$$/ { print FILENAME } { nextfile }' \
		$(LINTED) </dev/null)

lint_stamps = $(patsubst %,$(LINT)/%.$(1),$(sort $(2)))
lint_passed = @mkdir -p $(@D) && touch $@
# A smaller budget for the static analyzer keeps a full run short.
TIDY := clang-tidy --quiet --extra-arg=-fno-caret-diagnostics \
	$(addprefix --extra-arg=,-Xclang -analyzer-config -Xclang max-nodes=20000)

.PHONY: lint
lint: $(call lint_stamps,format,$(filter %.c %.h %.cc %.cpp,$(LINTED))) \
	$(call lint_stamps,tidy,$(filter %.c,$(LINTED))) \
	$(call lint_stamps,shellcheck,$(LINTED_SCRIPTS)) \
	$(if $(filter %.py,$(LINTED)),lint-python) \
	$(call lint_stamps,mandoc,$(filter %.1,$(LINTED))) \
	$(if $(FILES),,lint-layers)

$(LINT)/%.format: % .clang-format
	$(Q)clang-format --dry-run --Werror $<
	$(lint_passed)

# Depending on the object brings in the headers, generated ones too.
$(call lint_stamps,tidy,$(SOURCES)): $(LINT)/%.c.tidy: $(BUILD)/%.o
$(call lint_stamps,tidy,$(wildcard tests/unit/*_test.c)): $(LINT)/%.c.tidy: $(BUILD)/%.o
TIDY_FLAGS = $(ALL_CFLAGS)
$(LINT)/tests/workloads/%.tidy: TIDY_FLAGS = -D_GNU_SOURCE
$(LINT)/bpf/%.tidy: TIDY_FLAGS = $(BPF_CFLAGS)
$(LINT)/%.tidy: % .clang-tidy
	@printf '  %-5s %s\n' TIDY $<
	$(Q)$(TIDY) $< -- $(TIDY_FLAGS)
	$(lint_passed)

$(LINT)/%.shellcheck: %
	$(Q)shellcheck $<
	$(lint_passed)

$(LINT)/%.mandoc: %
	$(Q)mandoc -T lint -W warning $<
	$(lint_passed)

.PHONY: lint-python
lint-python:
	$(Q)$(PYTHON) -m flake8 $(filter %.py,$(LINTED))
	$(Q)$(if $(filter tools/%.py,$(LINTED)),$(PYTHON) -m mypy --strict --no-error-summary \
		--cache-dir $(LINT)/mypy $(filter tools/%.py,$(LINTED)))

.PHONY: lint-layers
lint-layers: $(OBJECTS)
	$(Q)$(PYTHON) -m tools.layers $(BUILD)
