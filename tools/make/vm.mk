# Other architectures and other kernels. KERNELS="amd64-5.10 arm64-6.12" picks some guests.
TARGET ?= arm64
VM_TESTS = PGBPF_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests/vm $(PYTEST_FLAGS)

.PHONY: cross test-vm test-vm-quick
cross:
	$(Q)PGBPF_BUILD=$(abspath $(BUILD)) $(PYTHON) -m tools.cross $(TARGET)

test-vm: all
	$(Q)$(VM_TESTS) $(addprefix --kernel=,$(KERNELS))

test-vm-quick: all
	$(Q)$(VM_TESTS) --kernel=amd64-5.10 --kernel=arm64-6.12
