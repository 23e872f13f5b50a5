# The remedies that need a guest, a build of an allocator or a long wait.
LIST_REMEDIES := $(BUILD)/tests/system/list_remedies

unit-tests: $(LIST_REMEDIES)
$(LIST_REMEDIES): %: %.o $(BUILD)/user/analysis/remedy_table.o
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

.PHONY: test-remedies
test-remedies: all $(LIST_REMEDIES)
	$(Q)PGBPF_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests/remedies $(PYTEST_FLAGS)

-include $(LIST_REMEDIES).d
