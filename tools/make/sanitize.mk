# The unit tests, and the system tests marked `sanitized`, under ASan and UBSan.
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: test-sanitized
test-sanitized:
	$(Q)$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitized CFLAGS="$(SANITIZE)" \
		PYTEST_FLAGS="-m sanitized $(PYTEST_FLAGS)" test
