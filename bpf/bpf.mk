# The BPF object, and the skeleton header that embeds it in the loader.
BPF_OBJECT := $(BUILD)/bpf/sampler.bpf.o
SKELETON := $(BUILD)/generated/sampler.skel.h
BPF_CFLAGS = -target bpf -mcpu=v3 -O2 -g -std=gnu11 $(filter-out -Wmissing-prototypes,$(WARNINGS)) \
	-Werror=undefined-internal -DARCH_HEADER='"arch/$(MACHINE).h"' -Ibpf -Iinclude -Ivmlinux \
	-idirafter /usr/include/$(subst ppc,powerpc,$(shell uname -m))-linux-gnu

$(BPF_OBJECT): bpf/sampler.bpf.c
	$(call say,BPF)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_CFLAGS) -MMD -MP -MT $@ -c $< -o $(@:.o=.full.o)
	$(Q)$(or $(BPFTOOL),$(error bpftool is missing: run sudo tools/bootstrap run)) \
		gen object $@ $(@:.o=.full.o)

$(SKELETON): $(BPF_OBJECT)
	$(call say,SKEL)
	@mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen skeleton $< name sampler_bpf >$@

$(filter $(BUILD)/user/collect/%,$(OBJECTS)): $(SKELETON)
$(UNIT_TESTS:=.o): | $(SKELETON)
-include $(BPF_OBJECT:.o=.full.d)
