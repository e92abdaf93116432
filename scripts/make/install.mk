# Installation, and the two packages: `make deb` and `make tarball` leave theirs in build/.
PREFIX ?= /usr/local
ROOT = $(DESTDIR)$(PREFIX)
INSTALLED_PROGRAM ?= $(BUILD)/ioceil
COMPLETION := share/bash-completion/completions/ioceil
DOCUMENTS := $(filter-out docs/ioceil.1,$(wildcard README.md CHANGELOG.md docs/*.* docs/examples/* results/*.md))

.PHONY: install uninstall deb tarball
install: $(INSTALLED_PROGRAM)
	install -D -m 755 $< "$(ROOT)/bin/ioceil"
	install -D -m 644 docs/ioceil.1 "$(ROOT)/share/man/man1/ioceil.1"
	install -D -m 644 scripts/ioceil.bash "$(ROOT)/$(COMPLETION)"
	@for file in $(DOCUMENTS); do install -D -m 644 $$file "$(ROOT)/share/doc/ioceil/$$file" || exit; done

uninstall:
	rm -f "$(ROOT)/bin/ioceil" "$(ROOT)/share/man/man1/ioceil.1" "$(ROOT)/$(COMPLETION)"
	rm -rf "$(ROOT)/share/doc/ioceil"

deb: $(BUILD)/ioceil
	@MAKE="$(MAKE)" scripts/package deb $(VERSION) $(BUILD)

tarball: $(BUILD)/ioceil-relocatable
	@MAKE="$(MAKE)" scripts/package tarball $(VERSION) $(BUILD)

# The old kind of search path, RPATH, also serves the libraries' own dependencies.
$(BUILD)/ioceil-relocatable: $(BUILD)/ioceil
	@echo "  LINK $@"
	@$(LINK) -o $@ $(BUILD)/src/main.o $(LIBRARY_OBJECTS) $(LIBRARIES) \
		-Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib'
