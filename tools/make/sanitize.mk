# The unit tests, and the system tests marked `sanitized`, under ASan and UBSan.
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

# Instrumented code draws false warnings from gcc, so they are not fatal here.
.PHONY: test-sanitized
test-sanitized:
	$(Q)$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitized CFLAGS="$(SANITIZE)" WERROR= \
		PYTEST_FLAGS="-m sanitized $(PYTEST_FLAGS)" test

# The tests marked `threaded`, under TSan.
SANITIZE_THREADS := -O1 -g -fsanitize=thread

.PHONY: test-threads
test-threads:
	$(Q)$(MAKE) --no-print-directory BUILD=$(BUILD)/threads CFLAGS="$(SANITIZE_THREADS)" WERROR= all
	$(Q)PGBPF_BUILD=$(abspath $(BUILD))/threads $(PYTHON) -m pytest tests/system -m threaded \
		$(PYTEST_FLAGS)
