# The tests of typing drive the engine through a small program of their own.
LIST_ACCESSES := $(BUILD)/tests/system/list_accesses

unit-tests: $(LIST_ACCESSES)
$(LIST_ACCESSES): %: %.o $(LIBRARY)
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

-include $(LIST_ACCESSES).d
