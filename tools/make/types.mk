# The tests of typing and decoding drive the engine through small programs of their own.
LISTERS := $(BUILD)/tests/system/list_accesses $(BUILD)/tests/system/list_insns

unit-tests: $(LISTERS)
$(LISTERS): %: %.o $(LIBRARY)
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

-include $(LISTERS:=.d)
