# What the report's formats need besides C: pprof's messages, and the HTML page's parts.
PROTOC_C ?= protoc-c
PPROF_MESSAGES := $(BUILD)/generated/pprof.pb-c

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: user/output/%.proto
	$(call say,PROTO)
	@mkdir -p $(@D)
	$(Q)$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

$(PPROF_MESSAGES).o: $(PPROF_MESSAGES).c
	$(call say,CC)
	$(Q)$(CC) $(ALL_CFLAGS) -c $< -o $@

$(BUILD)/user/output/pprof.o: $(PPROF_MESSAGES).h
$(LIBRARY): $(PPROF_MESSAGES).o

# The assembler includes these, so the compiler does not list them as dependencies.
$(BUILD)/user/output/html_page.o: $(wildcard user/output/html/*)
# Link-time optimization, which distributions turn on, loses the symbols of top-level assembly.
$(BUILD)/user/output/html_page.o: override CFLAGS += -fno-lto
