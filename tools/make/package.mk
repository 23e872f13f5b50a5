# make install, uninstall, deb and image. None of them enables a service or a cron entry.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
LOCALSTATEDIR ?= /var

PACKAGE_VERSION = $(lastword $(shell $(BUILD)/pgbpf --version))
DEB = $(BUILD)/pgbpf_$(PACKAGE_VERSION)_$(shell dpkg --print-architecture).deb
IMAGE := $(BUILD)/pgbpf-image.tar
MAN_PAGE := $(DATADIR)/man/man1/pgbpf.1
COMPLETION := $(DATADIR)/bash-completion/completions/pgbpf
UNIT := $(UNITDIR)/pgbpf-agent.service

install_with_paths = sed -e 's|@BINDIR@|$(BINDIR)|g' -e 's|@DATADIR@|$(DATADIR)|g' \
	-e 's|@LOCALSTATEDIR@|$(LOCALSTATEDIR)|g' $(1) | \
	install -D -m 644 /dev/stdin "$(DESTDIR)$(2)"

.PHONY: install uninstall deb image
install: all
	$(Q)install -D $(BUILD)/pgbpf "$(DESTDIR)$(BINDIR)/pgbpf"
	$(Q)install -D -m 644 docs/pgbpf.1 "$(DESTDIR)$(MAN_PAGE)"
	$(Q)install -D -m 644 tools/deploy/completion.bash "$(DESTDIR)$(COMPLETION)"
	$(Q)$(call install_with_paths,tools/deploy/pgbpf-agent.service.in,$(UNIT))
	$(Q)$(call install_with_paths,tools/deploy/pgbpf.cron.in,$(DATADIR)/pgbpf/pgbpf.cron)
	$(Q)install -D -m 644 -t "$(DESTDIR)$(DATADIR)/pgbpf/kubernetes" tools/deploy/kubernetes/*
	$(Q)install -D -m 644 -t "$(DESTDIR)$(DATADIR)/pgbpf/monitoring" tools/deploy/monitoring/*
	$(Q)for page in $(wildcard *.md docs/*.md docs/*.png); do \
		install -D -m 644 $$page "$(DESTDIR)$(DATADIR)/doc/pgbpf/$$page" || exit; done
	$(Q)tools/package/notices "$(DESTDIR)$(DATADIR)/doc/pgbpf/notices"
	@echo "installed $(DESTDIR)$(BINDIR)/pgbpf"

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/pgbpf" "$(DESTDIR)$(MAN_PAGE)" "$(DESTDIR)$(COMPLETION)" \
		"$(DESTDIR)$(UNIT)"
	rm -rf "$(DESTDIR)$(DATADIR)/pgbpf" "$(DESTDIR)$(DATADIR)/doc/pgbpf"

deb: all
	$(Q)rm -rf $(BUILD)/deb-root
	$(Q)$(MAKE) -s install DESTDIR=$(BUILD)/deb-root PREFIX=/usr >/dev/null
	$(Q)tools/package/deb $(BUILD)/deb-root $(PACKAGE_VERSION) $(DEB)
	@echo $(DEB)

image: all
	$(Q)rm -rf $(BUILD)/image-root
	$(Q)tools/package/image-root $(BUILD)/pgbpf $(BUILD)/image-root
	$(Q)$(PYTHON) tools/package/oci_image.py $(BUILD)/image-root $(PACKAGE_VERSION) $(IMAGE)
	@echo $(IMAGE)

# Brings the man page's commands and options into line with --help.
.PHONY: man
man: all
	$(Q)$(PYTHON) tools/package/man_page.py $(BUILD)/pgbpf docs/pgbpf.1
