# `make` builds build/ioceil. Each flavour (see SANITIZE) has its own folder under build/.
VERSION := 1.0.0
PKG_CONFIG ?= pkg-config
PACKAGES := liburing hwloc numa mount blkid smartcols jansson libxxhash libcrypto zlib libcurl expat \
	icu-i18n icu-uc
TRACER ?= 1
PACKAGES += $(if $(filter 0,$(TRACER)),,libbpf)

ifeq ($(shell $(PKG_CONFIG) --exists 'liburing < 2.3' && echo old),old)
$(error ioceil needs liburing 2.3 or later, and this is $(shell $(PKG_CONFIG) --modversion liburing). \
	Install a newer one, or use the tarball (docs/install.md))
endif

comma := ,
SANITIZE ?=
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))

# Optimising sanitized code takes longer than the tests would gain.
CFLAGS ?= $(if $(SANITIZE),-O0 -g1,-O2 -g)
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings \
	-Wformat=2 -Wundef -Wvla -Wno-missing-field-initializers $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
PROJECT_CPPFLAGS := -D_GNU_SOURCE -DIOCEIL_VERSION='"$(VERSION)"' -Isrc -I. \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
COMPILE = $(CC) -std=gnu11 -pthread $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(SANITIZERS) $(CFLAGS)
LINK = $(CC) -pthread $(SANITIZERS) $(CFLAGS) $(LDFLAGS)
LIBRARIES := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lm

UNUSED_SOURCE := src/observe/trace/programs$(if $(filter 0,$(TRACER)),,_left_out).c
LIBRARY_SOURCES := $(filter-out $(UNUSED_SOURCE), \
	$(sort $(wildcard kernels/*.c src/*/*.c src/*/*/*.c src/*/*/*/*.c)))
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))

.PHONY: all unit-tests clean print-cppflags
.SECONDARY:
all: $(BUILD)/ioceil
unit-tests: $(UNIT_TESTS)

$(BUILD)/ioceil: $(BUILD)/src/main.o $(LIBRARY_OBJECTS)
	@echo "  LINK $@"
	@$(LINK) -o $@.new $^ $(LIBRARIES) && mv -f $@.new $@

$(BUILD)/libioceil.a: $(LIBRARY_OBJECTS)
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(BUILD)/libioceil.a
	@echo "  LINK $@"
	@$(LINK) -o $@ $^ $(LIBRARIES) -lcmocka

$(BUILD)/%.o: %.c
	@echo "  CC   $<"
	@mkdir -p $(@D)
	@$(COMPILE) -MMD -MP -c -o $@ $<

print-cppflags:
	@echo $(subst ",\",$(PROJECT_CPPFLAGS))

clean:
	rm -rf build

include $(sort $(wildcard scripts/make/*.mk))
-include $(LIBRARY_OBJECTS:.o=.d) $(BUILD)/src/main.d $(UNIT_TESTS:=.d)
